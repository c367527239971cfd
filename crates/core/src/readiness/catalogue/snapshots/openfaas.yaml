Function.openfaas.com:
  - expect: Ready
    status: {conditions: [{type: Ready, status: 'True'}, {type: Healthy, status: 'False'}]}
  - expect: Progressing
    status: {conditions: [{type: Reconciling, status: 'True'}]}
  - expect: Failed
    status: {conditions: [{type: Stalled, status: 'True', reason: SecretMissing}]}
