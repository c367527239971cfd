project: Crunchy Postgres
groups: [postgres-operator.crunchydata.com]
rules:
  - target: {kinds: [PostgresCluster]}
    ready: |
      self.spec.?shutdown.orValue(false)
      || size(self.status.instances) == size(self.spec.instances)
      && self.status.instances.all(i, i.readyReplicas == i.replicas && i.updatedReplicas == i.replicas)
      && !self.status.?conditions.orValue([]).exists(c, c.type == 'ProxyAvailable' && c.status != 'True')
