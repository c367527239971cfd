Prometheus.monitoring.coreos.com:
  - expect: Ready
    status:
      replicas: 2
      updatedReplicas: 2
      conditions: [{type: Available, status: 'True'}, {type: Reconciled, status: 'True'}]
  - expect: Progressing
    status:
      replicas: 2
      updatedReplicas: 1
      conditions: [{type: Available, status: 'True'}, {type: Reconciled, status: 'True'}]
  - expect: Progressing
    says: SomePodsNotReady
    status:
      replicas: 2
      updatedReplicas: 2
      conditions: [{type: Available, status: 'Degraded', reason: SomePodsNotReady}, {type: Reconciled, status: 'True'}]
  - expect: Progressing
    says: ReconciliationFailed
    status:
      conditions: [{type: Available, status: 'True'}, {type: Reconciled, status: 'False', reason: ReconciliationFailed}]
ServiceMonitor.monitoring.coreos.com:
  - expect: Ready
