project: RabbitMQ operators
groups: [rabbitmq.com]
rules:
  # The other reasons, such as a write that lost a race or a TLS Secret that is not there yet, are tried again.
  - target: {kinds: [RabbitmqCluster]}
    ready: |
      self.status.conditions.exists(c, c.type == 'AllReplicasReady' && c.status == 'True')
      && self.status.conditions.exists(c, c.type == 'ClusterAvailable' && c.status == 'True')
      && self.status.conditions.exists(c, c.type == 'ReconcileSuccess' && c.status == 'True')
    failed: |
      self.status.conditions.exists(c, c.type == 'ReconcileSuccess' && c.status == 'False'
        && c.reason in ['InvalidConfiguration', 'UnsupportedOperation'])
  # Every error has the reason FailedCreateOrUpdate, also that of a broker which is still starting.
  - target:
      kinds:
        [Binding, Exchange, Federation, OperatorPolicy, Permission, Policy, Queue, Shovel, TopicPermission, User, Vhost]
    condition: {type: Ready}
