project: Argo CD
groups: [argoproj.io]
rules:
  # OutOfSync does not count: an application that is synced by hand may stay so.
  - target: {kinds: [Application]}
    ready: |
      self.status.health.status == 'Healthy'
      && self.status.?operationState.?phase.orValue('') != 'Running'
      && !self.status.?conditions.orValue([]).exists(c, c.type.endsWith('Error'))
    failed: self.status.health.status == 'Degraded' || self.status.conditions.exists(c, c.type == 'InvalidSpecError')
    quote: [/status/health/status, /status/conditions/0/message, /status/operationState/message]
  - target: {kinds: [ArgoCD]}
    ready: self.status.phase == 'Available'
    failed: self.status.phase == 'Failed'
