project: KubeVirt
groups: [kubevirt.io, cdi.kubevirt.io]
rules:
  # A machine that is told to be off is as it should be.
  - target: {kinds: [VirtualMachine]}
    ready: |
      self.status.ready == true
      || self.status.printableStatus == 'Stopped'
      && (self.spec.running == false || self.spec.runStrategy in ['Halted', 'Manual'])
    failed: |
      self.status.printableStatus in ['CrashLoopBackOff', 'DataVolumeError']
      || self.status.conditions.exists(c, c.type == 'Failure' && c.status == 'True')
  - target: {kinds: [VirtualMachineInstance]}
    ready: |
      self.status.phase == 'Succeeded'
      || self.status.phase == 'Running'
      && self.status.conditions.exists(c, c.type == 'Ready' && c.status == 'True')
    failed: self.status.phase == 'Failed'
  # As with a claim, a volume that waits for its consumer must not hold that consumer back.
  - target: {kinds: [DataVolume]}
    ready: self.status.phase in ['Succeeded', 'WaitForFirstConsumer', 'PendingPopulation']
    failed: |
      self.status.phase == 'Failed'
      || self.status.conditions.exists(c, c.type == 'Running' && c.status == 'False' && c.reason == 'Error')
