project: Zalando Postgres Operator
groups: [acid.zalan.do]
rules:
  # SyncFailed is tried again at the next sync.
  - target: {kinds: [postgresql]}
    ready: self.status.PostgresClusterStatus == 'Running'
    failed: self.status.PostgresClusterStatus in ['CreateFailed', 'UpdateFailed', 'Invalid']
    quote: [/status/PostgresClusterStatus]
