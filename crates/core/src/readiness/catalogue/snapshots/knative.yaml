Service.serving.knative.dev:
  - expect: Ready
    status: {conditions: [{type: Ready, status: 'True'}]}
  - expect: Progressing
    status: {conditions: [{type: Ready, status: 'Unknown', reason: RevisionMissing}]}
  - expect: Failed
    status:
      conditions:
        - {type: ConfigurationsReady, status: 'False', reason: RevisionFailed}
        - {type: Ready, status: 'False', reason: RevisionMissing}
KnativeServing.operator.knative.dev:
  - expect: Ready
    status: {conditions: [{type: Ready, status: 'True'}]}
  - expect: Progressing
    status:
      conditions:
        - {type: DeploymentsAvailable, status: 'False', reason: NotReady}
        - {type: Ready, status: 'False', reason: NotReady}
  - expect: Failed
    status:
      conditions:
        - {type: InstallSucceeded, status: 'False', reason: Error}
        - {type: Ready, status: 'False', reason: Error}
