project: MinIO Operator
groups: [minio.min.io]
rules:
  # The states are sentences.
  - target: {kinds: [Tenant]}
    ready: self.status.currentState == 'Initialized' && self.status.?healthStatus.orValue('green') == 'green'
    failed: |
      self.status.currentState.matches(
        'already exists|not controlled by|not set properly|Different versions|Not Allowed')
    quote: [/status/currentState, /status/healthStatus, /status/healthMessage]
