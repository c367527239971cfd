project: VictoriaMetrics Operator
groups: [operator.victoriametrics.com]
rules:
  - target: {kinds: [VMAgent, VMAlert, VMAlertmanager, VMAuth, VMCluster, VMSingle, VLogs, VLSingle, VLCluster]}
    ready: |
      ['updateStatus', 'clusterStatus', 'singleStatus', 'status'].exists(field, field in self.status
        && self.status[field] in ['operational', 'paused'])
    failed: |
      ['updateStatus', 'clusterStatus', 'singleStatus', 'status'].exists(field, self.status[field] == 'failed')
