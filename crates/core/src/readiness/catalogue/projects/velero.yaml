project: Velero
groups: [velero.io]
rules:
  - target: {kinds: [Backup, Restore]}
    ready: self.status.phase == 'Completed'
    failed: self.status.phase in ['Failed', 'PartiallyFailed', 'FailedValidation']
    quote: [/status/phase, /status/failureReason, /status/validationErrors]
  - target: {kinds: [BackupStorageLocation]}
    ready: self.status.phase == 'Available'
    quote: [/status/phase, /status/message]
