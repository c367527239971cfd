project: Flink Kubernetes Operator
groups: [flink.apache.org]
rules:
  # A session cluster has no job. After a rollback, what runs is not what was asked for.
  - target: {kinds: [FlinkDeployment, FlinkSessionJob]}
    ready: |
      self.status.?reconciliationStatus.?state.orValue('DEPLOYED') == 'DEPLOYED'
      && (self.status.lifecycleState == 'SUSPENDED'
        || self.status.jobStatus.state in ['RUNNING', 'FINISHED', 'SUSPENDED'] || !has(self.spec.job)
        && self.status.jobManagerDeploymentStatus == 'READY')
    failed: |
      self.status.lifecycleState in ['FAILED', 'ROLLED_BACK']
      || self.status.jobManagerDeploymentStatus == 'ERROR'
      || self.status.jobStatus.state == 'FAILED'
    quote: [/status/lifecycleState, /status/jobManagerDeploymentStatus, /status/jobStatus/state, /status/error]
