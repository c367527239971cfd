project: OpenShift
groups: ['*.openshift.io']
rules:
  - target: {group: apps.openshift.io, kinds: [DeploymentConfig]}
    ready: |
      self.status.?availableReplicas.orValue(0) >= self.spec.replicas
      && (self.status.conditions.exists(c, c.type == 'Progressing' && c.reason == 'NewReplicationControllerAvailable')
        || self.spec.replicas == 0)
    failed: |
      self.status.conditions.exists(c, c.type == 'Progressing' && c.status == 'False'
        && c.reason in ['ProgressDeadlineExceeded', 'RolloutCancelled'])
  - target: {group: route.openshift.io, kinds: [Route]}
    ready: |
      size(self.status.ingress) > 0
      && self.status.ingress.all(i, i.conditions.exists(c, c.type == 'Admitted' && c.status == 'True'))
    failed: self.status.ingress.exists(i, i.conditions.exists(c, c.type == 'Admitted' && c.status == 'False'))
  - target: {group: operator.openshift.io, kinds: [IngressController]}
    ready: |
      self.status.conditions.exists(c, c.type == 'Available' && c.status == 'True')
      && !self.status.conditions.exists(c, c.type in ['Progressing', 'Degraded'] && c.status == 'True')
      && self.status.availableReplicas >= self.spec.?replicas.orValue(1)
    failed: |
      self.status.conditions.exists(c, c.type == 'Admitted' && c.status == 'False')
      || self.status.conditions.exists(c, c.type == 'Degraded' && c.status == 'True')
      && !self.status.conditions.exists(c, c.type == 'Progressing' && c.status == 'True')
  - target: {group: ocs.openshift.io, kinds: [StorageCluster]}
    ready: |
      self.status.conditions.exists(c, c.type == 'Available' && c.status == 'True')
      && !self.status.conditions.exists(c, c.type in ['Progressing', 'Degraded'] && c.status == 'True')
    failed: self.status.conditions.exists(c, c.type == 'Degraded' && c.status == 'True')
  - target: {group: machineconfiguration.openshift.io, kinds: [MachineConfigPool]}
    condition: {type: Updated}
    failed: self.status.conditions.exists(c, c.type == 'Degraded' && c.status == 'True')
