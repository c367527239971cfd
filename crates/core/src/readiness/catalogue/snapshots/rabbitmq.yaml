RabbitmqCluster.rabbitmq.com:
  - expect: Ready
    status:
      conditions:
        - {type: AllReplicasReady, status: 'True'}
        - {type: ClusterAvailable, status: 'True'}
        - {type: NoWarnings, status: 'False'}
        - {type: ReconcileSuccess, status: 'True'}
  - expect: Progressing
    status:
      conditions:
        - {type: AllReplicasReady, status: 'False', reason: NotAllPodsReady}
        - {type: ClusterAvailable, status: 'True'}
        - {type: ReconcileSuccess, status: 'True'}
  - expect: Progressing
    status: {conditions: [{type: ReconcileSuccess, status: 'False', reason: Error}]}
  - expect: Failed
    status: {conditions: [{type: ReconcileSuccess, status: 'False', reason: UnsupportedOperation}]}
Queue.rabbitmq.com:
  - expect: Ready
    status: {conditions: [{type: Ready, status: 'True'}]}
  - expect: Progressing
    status: {conditions: [{type: Ready, status: 'False', reason: FailedCreateOrUpdate}]}
