project: Kubernetes NMState
groups: [nmstate.io]
rules:
  - target: {kinds: [NodeNetworkConfigurationPolicy]}
    condition: {type: Available}
    failed: self.status.conditions.exists(c, c.type == 'Degraded' && c.status == 'True')
