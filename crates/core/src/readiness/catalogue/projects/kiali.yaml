project: Kiali
groups: [kiali.io]
rules:
  - target: {kinds: [Kiali, OSSMConsole]}
    ready: self.status.conditions.exists(c, c.type == 'Running' && c.status == 'True' && c.reason == 'Successful')
    failed: self.status.conditions.exists(c, c.type == 'Failure' && c.status == 'True')
