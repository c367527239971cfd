project: Cluster API
groups: [cluster.x-k8s.io, '*.cluster.x-k8s.io']
rules:
  # Ready is called Available in v1beta2. A Machine that is only Provisioned has no node yet.
  - target: {group: cluster.x-k8s.io, kinds: [Cluster, Machine, MachinePool, MachineDeployment]}
    ready: |
      self.status.phase == (self.kind == 'Cluster' ? 'Provisioned' : 'Running')
      && !self.status.?conditions.orValue([]).exists(c, c.type in ['Ready', 'Available'] && c.status != 'True')
    failed: |
      self.status.phase == 'Failed'
      || has(self.status.failureReason)
      || self.status.conditions.exists(c, c.type == 'Ready' && c.status == 'False' && c.severity == 'Error')
  - target: {kinds: [MachineHealthCheck]}
    ready: self.status.?currentHealthy.orValue(0) >= self.status.?expectedMachines.orValue(0)
    failed: self.status.conditions.exists(c, c.type == 'RemediationAllowed' && c.status == 'False')
    quote: [/status/currentHealthy, /status/expectedMachines]
  - target: {kinds: [AWSManagedControlPlane]}
    ready: |
      self.status.ready
      && self.status.conditions.exists(c, c.type == 'Ready' && c.status == 'True')
      && !self.status.conditions.exists(c, c.type == 'EKSControlPlaneUpdating' && c.status == 'True')
    failed: |
      has(self.status.failureMessage)
      || self.status.conditions.exists(c, c.type == 'Ready' && c.status == 'False' && c.severity == 'Error')
