project: KEDA
groups: [keda.sh]
rules:
  # Active only says whether there is load.
  - target: {kinds: [ScaledObject, ScaledJob]}
    ready: |
      self.status.conditions.exists(c, c.type == 'Ready' && c.status == 'True')
      && !self.status.conditions.exists(c, c.type == 'Fallback' && c.status == 'True')
    failed: |
      self.status.conditions.exists(c, c.type == 'Ready' && c.status == 'False'
        && c.reason in ['ScaledObjectCheckFailed', 'ScaledJobCheckFailed', 'TriggerError'])
