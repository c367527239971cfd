project: Keptn
groups: [lifecycle.keptn.sh, metrics.keptn.sh]
rules:
  - target: {kinds: [KeptnAppVersion, KeptnWorkloadVersion, KeptnWorkloadInstance, KeptnTask, KeptnEvaluation]}
    ready: self.status.status == 'Succeeded' || self.status.overallStatus == 'Succeeded'
    failed: self.status.status == 'Failed' || self.status.overallStatus == 'Failed'
  - target: {kinds: [Analysis]}
    ready: self.status.state == 'Completed'
    failed: |
      self.status.state == 'Completed'
      && !self.status.?pass.orValue(false)
      && !self.status.?warning.orValue(false)
    quote: [/status/state, /status/pass]
  - target: {kinds: [KeptnMetric]}
    ready: self.status.?errMsg.orValue('') == '' && self.status.value != ''
