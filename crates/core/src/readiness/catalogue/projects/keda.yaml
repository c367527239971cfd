project: KEDA
groups: [keda.sh]
rules:
  # Active only says whether there is load. A target that is missing and a trigger that cannot be reached are tried
  # again. Only the message tells them from a spec that KEDA refuses.
  - target: {kinds: [ScaledObject, ScaledJob]}
    ready: |
      self.status.conditions.exists(c, c.type == 'Ready' && c.status == 'True')
      && !self.status.conditions.exists(c, c.type == 'Fallback' && c.status == 'True')
    failed: |
      self.status.conditions.exists(c, c.type == 'Ready' && c.status == 'False'
        && c.reason in ['ScaledObjectCheckFailed', 'ScaledJobCheckFailed']
        && c.?message.orValue('').matches('have correct .* specification|Cannot set metricType'))
