Cluster.postgresql.cnpg.io:
  - expect: Ready
    status:
      phase: Cluster in healthy state
      conditions:
        - {type: Ready, status: 'True'}
        - {type: LastBackupSucceeded, status: 'False', reason: LastBackupFailed}
  - expect: Progressing
    status: {phase: Setting up primary}
  - expect: Progressing
    status: {phase: Upgrading cluster, conditions: [{type: Ready, status: 'True'}]}
  - expect: Failed
    status: {phase: Cluster is unrecoverable and needs manual intervention}
  - expect: Failed
    says: too many instances
    status: {phase: Invalid cluster definition, phaseReason: too many instances}
  - expect: Progressing
    status: {phase: Unable to create required cluster objects}
Backup.postgresql.cnpg.io:
  - expect: Failed
    status: {phase: invalid backup definition}
  - expect: Ready
    status: {phase: completed}
  - expect: Progressing
    status: {phase: started}
  - expect: Failed
    says: no credentials
    status: {phase: failed, error: no credentials}
Database.postgresql.cnpg.io:
  - expect: Ready
    status: {applied: true}
  - expect: Progressing
    says: the role
    status: {applied: false, message: the role does not exist}
