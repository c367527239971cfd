ServiceInstance.services.cloud.sap.com:
  - expect: Ready
    status: {conditions: [{type: Succeeded, status: 'True', reason: Created}, {type: Ready, status: 'True'}]}
  - expect: Progressing
    status: {conditions: [{type: Succeeded, status: 'False', reason: UpdateInProgress}, {type: Ready, status: 'True'}]}
  - expect: Failed
    status:
      conditions:
        - {type: Succeeded, status: 'False', reason: UpdateFailed}
        - {type: Failed, status: 'True'}
        - {type: Ready, status: 'True'}
