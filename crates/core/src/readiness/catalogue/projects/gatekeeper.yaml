project: Gatekeeper
groups: [templates.gatekeeper.sh, constraints.gatekeeper.sh]
rules:
  - target: {group: templates.gatekeeper.sh, kinds: [ConstraintTemplate]}
    ready: |
      self.status.created
      && self.status.?byPod.orValue([]).all(p, p.observedGeneration >= self.metadata.generation)
    failed: self.status.byPod.exists(p, p.observedGeneration >= self.metadata.generation && size(p.errors) > 0)
    quote: [/status/byPod/0/errors/0/message]
  # Violations are the faults of other objects.
  - target: {group: constraints.gatekeeper.sh}
    ready: self.status.byPod.all(p, p.enforced && p.observedGeneration >= self.metadata.generation)
    failed: self.status.byPod.exists(p, p.observedGeneration >= self.metadata.generation && size(p.errors) > 0)
    quote: [/status/byPod/0/errors/0/message]
