project: Knative
groups: [serving.knative.dev, operator.knative.dev]
rules:
  # In Serving, Unknown means under way and False means failed, except while the first revision is missing.
  - target: {group: serving.knative.dev, kinds: [Service, Configuration, Revision, Route]}
    condition: {type: Ready}
    failed: |
      self.status.conditions.exists(c, c.type == 'Ready' && c.status == 'False' && c.reason != 'RevisionMissing')
      || self.status.conditions.exists(c, c.type == 'ConfigurationsReady' && c.status == 'False')
  # In the operator, False also means that Deployments are starting.
  - target: {kinds: [KnativeServing, KnativeEventing]}
    condition: {type: Ready}
    failed: |
      self.status.conditions.exists(c, c.type in ['InstallSucceeded', 'VersionMigrationEligible']
        && c.status == 'False')
