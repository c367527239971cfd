project: Flux
groups: ['*.toolkit.fluxcd.io', fluxcd.controlplane.io]
rules:
  # A Helm repository of type oci is plain data.
  - target: {kinds: [HelmRepository]}
    ready: |
      self.?spec.?type.orValue('') == 'oci'
      || self.status.conditions.exists(c, c.type == 'Ready' && c.status == 'True')
    failed: |
      self.status.conditions.exists(c, c.type == 'Stalled' && c.status == 'True')
      || self.status.conditions.exists(c, c.type == 'Ready' && c.status == 'False'
        && c.reason == 'AuthenticationFailed')
  # Flux retries most failures, and sets Stalled where it has given up. The reasons here pass only with an edit.
  - target:
      kinds:
        [Kustomization, HelmRelease, GitRepository, OCIRepository, Bucket, HelmChart, ImageRepository, ImagePolicy,
         ImageUpdateAutomation, Receiver, FluxInstance, ResourceSet]
    ready: |
      self.status.conditions.exists(c, c.type == 'Ready' && c.status == 'True')
      && !self.status.conditions.exists(c, c.type == 'Reconciling' && c.status == 'True')
    failed: |
      self.status.conditions.exists(c, c.type == 'Stalled' && c.status == 'True')
      || self.status.conditions.exists(c, c.type == 'Ready' && c.status == 'False'
        && c.reason in ['BuildFailed', 'AuthenticationFailed', 'InvalidChartReference', 'AccessDenied'])
