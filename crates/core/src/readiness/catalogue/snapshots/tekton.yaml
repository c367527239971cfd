PipelineRun.tekton.dev:
  - expect: Ready
    status: {conditions: [{type: Succeeded, status: 'True'}]}
  - expect: Progressing
  - expect: Progressing
    status: {conditions: [{type: Succeeded, status: 'Unknown', reason: Running}]}
  - expect: Failed
    status: {conditions: [{type: Succeeded, status: 'False', reason: PipelineRunTimeout}]}
Pipeline.tekton.dev:
  - expect: Ready
