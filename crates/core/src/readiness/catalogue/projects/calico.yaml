project: Tigera Operator
groups: [operator.tigera.io]
rules:
  # Degraded is also true while pods start.
  - target: {kinds: [Installation, TigeraStatus]}
    ready: |
      self.status.conditions.exists(c, c.type in ['Ready', 'Available'] && c.status == 'True')
      && !self.status.conditions.exists(c, c.type in ['Degraded', 'Progressing'] && c.status == 'True')
