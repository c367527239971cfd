project: Proclaim
groups: [proclaim.dogmatiq.io]
rules:
  # Records are not discoverable until DNS caches have expired.
  - target: {kinds: [DNSSDServiceInstance]}
    condition: {type: Discoverable}
    failed: |
      self.status.conditions.exists(c, c.status != 'True' && c.reason.endsWith('Error'))
      || self.status.conditions.exists(c, c.type == 'Adopted' && c.status == 'False')
