MariaDB.k8s.mariadb.com:
  - expect: Ready
    status: {conditions: [{type: Ready, status: 'True', reason: StatefulSetReady}]}
  - expect: Progressing
    status: {conditions: [{type: Ready, status: 'False', reason: StatefulSetNotReady}]}
  - expect: Failed
    status: {conditions: [{type: Ready, status: 'False', reason: Failed}]}
Backup.k8s.mariadb.com:
  - expect: Ready
    status: {conditions: [{type: Complete, status: 'True', reason: JobComplete}]}
  - expect: Ready
    status: {conditions: [{type: Complete, status: 'False', reason: CronJobScheduled}]}
  - expect: Progressing
    status: {conditions: [{type: Complete, status: 'False', reason: JobRunning}]}
  - expect: Failed
    status: {conditions: [{type: Complete, status: 'True', reason: JobFailed}]}
