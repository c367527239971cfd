project: Kyverno
groups: [kyverno.io, policies.kyverno.io]
rules:
  # A policy is not ready, with the reason Failed, until its webhook is configured.
  - target: {group: kyverno.io, kinds: [ClusterPolicy, Policy]}
    ready: self.status.ready == true || self.status.conditions.exists(c, c.type == 'Ready' && c.status == 'True')
  - target: {group: policies.kyverno.io, kinds: [ValidatingPolicy, MutatingPolicy, ImageValidatingPolicy]}
    ready: self.status.conditionStatus.ready
