Grafana.grafana.integreatly.org:
  - expect: Ready
    status: {stage: complete, stageStatus: success}
  - expect: Progressing
    status: {stage: deployment, stageStatus: in progress}
GrafanaDashboard.grafana.integreatly.org:
  - expect: Ready
    status: {conditions: [{type: DashboardSynchronized, status: 'True', reason: ApplySuccessful}]}
  - expect: Progressing
  - expect: Progressing
    status: {conditions: [{type: NoMatchingInstance, status: 'True', reason: EmptyAPIReply}]}
  - expect: Progressing
    says: ApplyFailed
    status: {conditions: [{type: DashboardSynchronized, status: 'False', reason: ApplyFailed}]}
  - expect: Failed
    status: {conditions: [{type: InvalidSpec, status: 'True', reason: InvalidModelResolution}]}
