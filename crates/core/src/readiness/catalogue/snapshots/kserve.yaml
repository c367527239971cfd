InferenceService.serving.kserve.io:
  - expect: Ready
    status: {modelStatus: {transitionStatus: UpToDate}, conditions: [{type: Ready, status: 'True'}]}
  - expect: Progressing
    status: {modelStatus: {transitionStatus: InProgress}, conditions: [{type: Ready, status: 'True'}]}
  - expect: Failed
    status: {modelStatus: {transitionStatus: BlockedByFailedLoad}, conditions: [{type: Ready, status: 'True'}]}
