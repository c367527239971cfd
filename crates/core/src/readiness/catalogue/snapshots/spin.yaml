SpinApp.core.spinkube.dev:
  - expect: Ready
    spec: {replicas: 1}
    status:
      readyReplicas: 1
      conditions:
        - {type: Available, status: 'True'}
        - {type: Progressing, status: 'True', reason: NewReplicaSetAvailable}
  - expect: Progressing
    spec: {replicas: 1}
    status:
      readyReplicas: 1
      conditions: [{type: Available, status: 'True'}, {type: Progressing, status: 'True', reason: ReplicaSetUpdated}]
  - expect: Failed
    status: {conditions: [{type: Progressing, status: 'False', reason: ProgressDeadlineExceeded}]}
