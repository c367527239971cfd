ScaledObject.keda.sh:
  - expect: Ready
    status:
      conditions: [{type: Ready, status: 'True'}, {type: Active, status: 'False'}, {type: Fallback, status: 'False'}]
  - expect: Progressing
    status: {conditions: [{type: Ready, status: 'True'}, {type: Fallback, status: 'True', reason: FallbackExists}]}
  - expect: Failed
    status: {conditions: [{type: Ready, status: 'False', reason: ScaledObjectCheckFailed}]}
