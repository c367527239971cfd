Stack.pulumi.com:
  - expect: Ready
    status: {conditions: [{type: Ready, status: 'True'}]}
  - expect: Progressing
    status:
      lastUpdate: {state: failed}
      conditions: [{type: Ready, status: 'False'}, {type: Reconciling, status: 'True', reason: RetryingAfterFailure}]
  - expect: Failed
    status: {conditions: [{type: Ready, status: 'False'}, {type: Stalled, status: 'True', reason: SpecInvalid}]}
