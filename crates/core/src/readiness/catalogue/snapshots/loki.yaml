LokiStack.loki.grafana.com:
  - expect: Ready
    status: {conditions: [{type: Ready, status: 'True', reason: ReadyComponents}, {type: Pending, status: 'False'}]}
  - expect: Progressing
    status: {conditions: [{type: Degraded, status: 'True', reason: MissingObjectStorageSecret}]}
  - expect: Failed
    status: {conditions: [{type: Failed, status: 'True', reason: FailedComponents}]}
