Backup.velero.io:
  - expect: Ready
    status: {phase: Completed}
  - expect: Progressing
    status: {phase: Finalizing}
  - expect: Failed
    says: no location
    status: {phase: FailedValidation, validationErrors: [no location]}
BackupStorageLocation.velero.io:
  - expect: Ready
    status: {phase: Available}
  - expect: Progressing
    status: {phase: Unavailable, message: no such bucket}
