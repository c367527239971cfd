project: OpenFaaS
groups: [openfaas.com]
rules:
  # Healthy is false for a function that is scaled to zero. The community edition writes no status.
  - target: {kinds: [Function]}
    ready: |
      !has(self.status)
      || self.status.conditions.exists(c, c.type == 'Ready' && c.status == 'True')
      && !self.status.conditions.exists(c, c.type == 'Reconciling' && c.status == 'True')
    failed: self.status.conditions.exists(c, c.type == 'Stalled' && c.status == 'True')
