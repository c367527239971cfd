project: Camel K
groups: [camel.apache.org]
rules:
  - target: {kinds: [Integration, Pipe, KameletBinding]}
    ready: |
      self.status.phase in ['Running', 'Ready']
      && self.status.conditions.exists(c, c.type == 'Ready' && c.status == 'True')
    failed: self.status.phase == 'Error'
