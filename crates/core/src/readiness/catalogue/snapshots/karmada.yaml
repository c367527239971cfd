ResourceBinding.work.karmada.io:
  - expect: Ready
    status: {aggregatedStatus: [{applied: true, health: Unknown}], conditions: [{type: FullyApplied, status: 'True'}]}
  - expect: Progressing
    status: {aggregatedStatus: [{applied: true, health: Unhealthy}], conditions: [{type: FullyApplied, status: 'True'}]}
  - expect: Failed
    status: {aggregatedStatus: [{appliedMessage: forbidden}], conditions: [{type: FullyApplied, status: 'False'}]}
