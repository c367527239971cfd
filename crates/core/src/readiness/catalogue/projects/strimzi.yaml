project: Strimzi
groups: [kafka.strimzi.io]
rules:
  # NotReady has an exception's name as its reason. A timeout means that pods are slow, and is tried again.
  - target:
      kinds:
        [Kafka, KafkaConnect, KafkaConnector, KafkaBridge, KafkaMirrorMaker, KafkaMirrorMaker2, KafkaTopic, KafkaUser]
    ready: self.status.conditions.exists(c, c.type in ['Ready', 'ReconciliationPaused'] && c.status == 'True')
    failed: |
      self.status.conditions.exists(c, c.type == 'NotReady' && c.status == 'True' && c.reason.endsWith('Exception')
        && c.reason != 'TimeoutException')
      || self.status.conditions.exists(c, c.type == 'Ready' && c.status == 'False'
        && c.reason in ['NotSupported', 'ResourceConflict'])
