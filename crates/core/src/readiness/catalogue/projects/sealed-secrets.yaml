project: Sealed Secrets
groups: [bitnami.com]
rules:
  # The controller can be told to write no status.
  - target: {kinds: [SealedSecret]}
    failed: self.?status.?conditions.orValue([]).exists(c, c.type == 'Synced' && c.status == 'False')
