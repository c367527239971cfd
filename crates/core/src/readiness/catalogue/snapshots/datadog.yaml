DatadogMetric.datadoghq.com:
  - expect: Ready
    status:
      conditions: [{type: Active, status: 'False'}, {type: Valid, status: 'True'}, {type: Error, status: 'False'}]
  - expect: Progressing
    status: {conditions: [{type: Valid, status: 'True'}, {type: Error, status: 'True'}]}
  - expect: Failed
    status: {conditions: [{type: Valid, status: 'False'}]}
