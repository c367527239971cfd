project: KServe
groups: [serving.kserve.io]
rules:
  - target: {kinds: [InferenceService]}
    ready: |
      self.status.conditions.exists(c, c.type in ['Ready', 'Stopped'] && c.status == 'True')
      && self.status.?modelStatus.?transitionStatus.orValue('') != 'InProgress'
    failed: self.status.modelStatus.transitionStatus in ['BlockedByFailedLoad', 'InvalidSpec']
