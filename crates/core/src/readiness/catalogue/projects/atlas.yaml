project: Atlas Operator
groups: [db.atlasgo.io]
rules:
  # The reason names the step that failed, or one that is awaited.
  - target: {kinds: [AtlasSchema, AtlasMigration]}
    condition: {type: Ready}
    failed: |
      self.status.conditions.exists(c, c.type == 'Stalled' && c.status == 'True')
      || self.status.conditions.exists(c, c.type == 'Ready' && c.status == 'False'
        && c.reason in ['ReadSchema', 'LintPolicyError', 'VerifyingFirstRun', 'ApplyingSchema', 'Migrating'])
