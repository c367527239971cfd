project: RabbitMQ operators
groups: [rabbitmq.com]
rules:
  - target: {kinds: [RabbitmqCluster]}
    ready: |
      self.status.conditions.exists(c, c.type == 'AllReplicasReady' && c.status == 'True')
      && self.status.conditions.exists(c, c.type == 'ClusterAvailable' && c.status == 'True')
      && self.status.conditions.exists(c, c.type == 'ReconcileSuccess' && c.status == 'True')
    failed: self.status.conditions.exists(c, c.type == 'ReconcileSuccess' && c.status == 'False')
  - target:
      kinds:
        [Binding, Exchange, Federation, OperatorPolicy, Permission, Policy, Queue, Shovel, TopicPermission, User, Vhost]
    condition: {type: Ready}
    failed: |
      self.status.conditions.exists(c, c.type == 'Ready' && c.status == 'False' && c.reason == 'FailedCreateOrUpdate')
