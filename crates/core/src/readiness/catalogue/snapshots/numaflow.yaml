Pipeline.numaflow.numaproj.io:
  - expect: Ready
    status: {phase: Running, conditions: [{type: Deployed, status: 'True'}, {type: VerticesHealthy, status: 'True'}]}
  - expect: Progressing
    status: {phase: Running, conditions: [{type: Deployed, status: 'True'}, {type: VerticesHealthy, status: 'False'}]}
  - expect: Failed
    metadata: {labels: {numaplane.numaproj.io/progressive-result-state: failed}}
    status: {phase: Running, conditions: [{type: Deployed, status: 'True'}]}
PipelineRollout.numaplane.numaproj.io:
  - expect: Ready
    status: {phase: Deployed, conditions: [{type: ChildResourcesHealthy, status: 'True'}]}
  - expect: Progressing
    status: {phase: Pending, conditions: [{type: ChildResourcesHealthy, status: 'True'}]}
  - expect: Failed
    status: {phase: Deployed, conditions: [{type: ChildResourcesHealthy, status: 'False', reason: PipelineFailed}]}
