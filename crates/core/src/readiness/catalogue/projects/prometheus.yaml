project: Prometheus Operator
groups: [monitoring.coreos.com]
rules:
  # Available is Degraded while only some pods are ready. Reconciled is False after any error, such as a Secret that is
  # not there yet, and the operator tries again.
  - target: {kinds: [Prometheus, PrometheusAgent, Alertmanager, ThanosRuler]}
    ready: |
      self.status.conditions.exists(c, c.type == 'Available' && c.status == 'True')
      && self.status.conditions.exists(c, c.type == 'Reconciled' && c.status == 'True')
      && self.status.updatedReplicas == self.status.replicas
