project: Confluent for Kubernetes
groups: [platform.confluent.io]
rules:
  - target:
      kinds:
        [Kafka, KRaftController, Zookeeper, Connect, ControlCenter, KsqlDB, SchemaRegistry, KafkaRestProxy]
    ready: self.status.phase == 'RUNNING'
  - target: {kinds: [Connector]}
    ready: self.status.connectorState == 'RUNNING'
    failed: self.status.state == 'ERROR' || self.status.connectorState == 'FAILED' || self.status.failedTasksCount > 0
    quote: [/status/state, /status/connectorState, /status/tasksReady, /status/conditions/0/message]
