project: SpinKube
groups: [core.spinkube.dev, core.spinoperator.dev]
rules:
  # The conditions are copies of its Deployment's.
  - target: {kinds: [SpinApp]}
    ready: |
      self.status.conditions.exists(c, c.type == 'Available' && c.status == 'True')
      && self.status.conditions.exists(c, c.type == 'Progressing' && c.reason == 'NewReplicaSetAvailable')
      && self.status.readyReplicas >= self.spec.?replicas.orValue(0)
    failed: self.status.conditions.exists(c, c.type == 'Progressing' && c.reason == 'ProgressDeadlineExceeded')
