SGCluster.stackgres.io:
  - expect: Ready
    status: {conditions: [{type: Failed, status: 'False'}, {type: PendingRestart, status: 'False'}]}
  - expect: Progressing
    status: {conditions: [{type: PendingRestart, status: 'True', reason: PodRequiresRestart}]}
  - expect: Failed
    status: {conditions: [{type: Failed, status: 'True', reason: ClusterConfigFailed}]}
