project: Karmada
groups: [work.karmada.io]
rules:
  # Health is Unknown for a kind that Karmada cannot judge.
  - target: {kinds: [ResourceBinding, ClusterResourceBinding]}
    ready: |
      self.status.conditions.exists(c, c.type == 'FullyApplied' && c.status == 'True')
      && self.status.aggregatedStatus.all(s, s.applied && s.?health.orValue('') != 'Unhealthy')
    failed: self.status.aggregatedStatus.exists(s, s.appliedMessage != '' && !s.?applied.orValue(false))
