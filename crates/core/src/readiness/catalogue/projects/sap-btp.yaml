project: SAP BTP Service Operator
groups: [services.cloud.sap.com]
rules:
  # Ready stays true when an update fails.
  - target: {kinds: [ServiceInstance, ServiceBinding]}
    ready: |
      self.status.conditions.exists(c, c.type == 'Ready' && c.status == 'True')
      && self.status.conditions.exists(c, c.type == 'Succeeded' && c.status == 'True')
    failed: self.status.conditions.exists(c, c.type == 'Failed' && c.status == 'True')
