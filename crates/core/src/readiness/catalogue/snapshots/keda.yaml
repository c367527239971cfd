ScaledObject.keda.sh:
  - expect: Ready
    status:
      conditions: [{type: Ready, status: 'True'}, {type: Active, status: 'False'}, {type: Fallback, status: 'False'}]
  - expect: Progressing
    status: {conditions: [{type: Ready, status: 'True'}, {type: Fallback, status: 'True', reason: FallbackExists}]}
  - expect: Progressing
    status: {conditions: [{type: Ready, status: 'False', reason: TriggerError}]}
  - expect: Progressing
    status:
      conditions: [{type: Ready, status: 'False', reason: ScaledObjectCheckFailed, message: the target was not found}]
  - expect: Failed
    status:
      conditions:
        - type: Ready
          status: 'False'
          reason: ScaledObjectCheckFailed
          message: ScaledObject doesn't have correct triggers specification
