project: Config Connector
groups: ['*.cnrm.cloud.google.com']
rules:
  - target: {group: core.cnrm.cloud.google.com, kinds: [ConfigConnector, ConfigConnectorContext]}
    ready: self.status.healthy
    quote: [/status/healthy, /status/errors]
  - target: {group: customize.core.cnrm.cloud.google.com}
    ready: self.status.healthy
    quote: [/status/healthy, /status/errors]
  # A dependency that is missing or not ready may be on its way.
  - condition: {type: Ready}
    failed: |
      self.status.conditions.exists(c, c.type == 'Ready' && c.status == 'False'
        && c.reason.matches('Failed$|^DependencyInvalid$|^ManagementConflict$'))
