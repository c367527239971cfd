Installation.operator.tigera.io:
  - expect: Ready
    status:
      conditions:
        - {type: Ready, status: 'True'}
        - {type: Degraded, status: 'False'}
        - {type: Progressing, status: 'False'}
  - expect: Progressing
    status: {conditions: [{type: Ready, status: 'False'}, {type: Degraded, status: 'True', reason: PodFailure}]}
