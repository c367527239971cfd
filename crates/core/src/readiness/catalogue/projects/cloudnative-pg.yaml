project: CloudNativePG
groups: [postgresql.cnpg.io]
rules:
  # The phases are sentences, some of which were reworded between releases.
  - target: {kinds: [Cluster]}
    ready: self.status.phase == 'Cluster in healthy state'
    failed: |
      self.status.phase.matches('unrecoverable|[Ii]nvalid|unknown plugin|missing architecture|Waiting for user action')
    quote: [/status/phase, /status/phaseReason]
  - target: {kinds: [Backup]}
    ready: self.status.phase == 'completed'
    failed: self.status.phase in ['failed', 'invalid backup definition']
    quote: [/status/phase, /status/error]
  - target: {kinds: [Database, Publication, Subscription]}
    ready: self.status.applied
    quote: [/status/message]
