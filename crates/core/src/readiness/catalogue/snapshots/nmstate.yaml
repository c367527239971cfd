NodeNetworkConfigurationPolicy.nmstate.io:
  - expect: Ready
    status: {conditions: [{type: Available, status: 'True'}, {type: Degraded, status: 'False'}]}
  - expect: Progressing
    status: {conditions: [{type: Available, status: 'Unknown'}, {type: Progressing, status: 'True'}]}
  - expect: Failed
    status:
      conditions: [{type: Available, status: 'False'}, {type: Degraded, status: 'True', reason: FailedToConfigure}]
