project: Pulumi Kubernetes Operator
groups: [pulumi.com]
rules:
  # An update that failed is tried again until the stack is Stalled.
  - target: {kinds: [Stack]}
    ready: |
      self.status.conditions.exists(c, c.type == 'Ready' && c.status == 'True')
      && !self.status.conditions.exists(c, c.type == 'Reconciling' && c.status == 'True')
    failed: self.status.conditions.exists(c, c.type == 'Stalled' && c.status == 'True')
