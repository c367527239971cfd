project: StackGres
groups: [stackgres.io]
rules:
  - target: {kinds: [SGCluster, SGShardedCluster]}
    ready: |
      has(self.status.conditions)
      && !self.status.conditions.exists(c, c.type == 'PendingRestart' && c.status == 'True')
    failed: self.status.conditions.exists(c, c.type == 'Failed' && c.status == 'True')
