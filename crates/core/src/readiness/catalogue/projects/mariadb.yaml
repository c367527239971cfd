project: MariaDB Operator
groups: [k8s.mariadb.com, mariadb.mmontes.io]
rules:
  - target: {kinds: [MariaDB, MaxScale, Database, User, Grant, Connection]}
    condition: {type: Ready}
    failed: self.status.conditions.exists(c, c.type == 'Ready' && c.status == 'False' && c.reason == 'Failed')
  # Complete is also true for a job that has failed.
  - target: {kinds: [Backup, PhysicalBackup, Restore, SqlJob]}
    ready: |
      self.status.conditions.exists(c, c.type == 'Complete' && c.status == 'True')
      || self.status.conditions.exists(c, c.type == 'Complete' && c.reason == 'CronJobScheduled')
    failed: self.status.conditions.exists(c, c.type == 'Complete' && c.reason.endsWith('Failed'))
