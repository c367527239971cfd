project: Datadog
groups: [datadoghq.com]
rules:
  - target: {kinds: [DatadogMetric]}
    ready: |
      self.status.conditions.exists(c, c.type == 'Valid' && c.status == 'True')
      && !self.status.conditions.exists(c, c.type == 'Error' && c.status == 'True')
    failed: self.status.conditions.exists(c, c.type == 'Valid' && c.status == 'False')
