project: Crossplane and its providers
groups: ['*.crossplane.io', '*.upbound.io']
rules:
  # A package is unhealthy until its Deployment is available.
  - target: {group: pkg.crossplane.io, kinds: [Provider, Configuration, Function]}
    ready: |
      self.status.conditions.exists(c, c.type == 'Installed' && c.status == 'True')
      && self.status.conditions.exists(c, c.type == 'Healthy' && c.status == 'True')
  - target: {group: pkg.crossplane.io, kinds: [ProviderRevision, ConfigurationRevision, FunctionRevision]}
    ready: |
      self.status.conditions.exists(c, c.type in ['Healthy', 'RevisionHealthy'] && c.status == 'True')
      && !self.status.conditions.exists(c, c.type == 'RuntimeHealthy' && c.status == 'False')
  - target: {group: apiextensions.crossplane.io, kinds: [CompositeResourceDefinition]}
    condition: {type: Established}
  # The early packages keep their conditions one level down, where the general reading finds them.
  - target: {group: stacks.crossplane.io}
  # A managed resource has forProvider. The other kinds, such as ProviderConfig, need no status. A reference that
  # cannot be resolved is to a resource that is still being made, and so may be a ProviderConfig.
  - ready: |
      self.?spec.?forProvider.hasValue()
      ? self.status.conditions.exists(c, c.type == 'Ready' && c.status == 'True')
      && !self.status.conditions.exists(c, c.type == 'Synced' && c.status == 'False'
        && c.?reason.orValue('') != 'ReconcilePaused')
      : self.?status.?conditions.orValue([]).all(c, !(c.type in ['Ready', 'Synced', 'Healthy']) || c.status == 'True')
    failed: |
      self.status.conditions.exists(c, c.type == 'Synced' && c.status == 'False' && c.reason == 'ReconcileError'
        && !c.?message.orValue('').matches('resolve references|has been modified|ProviderConfig.* not found'))
      || self.status.conditions.exists(c, c.type == 'LastAsyncOperation' && c.status == 'False'
        && c.reason.endsWith('Failure'))
