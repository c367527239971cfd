project: OpenKruise
groups: [apps.kruise.io, rollouts.kruise.io, game.kruise.io]
rules:
  # With a partition, only some pods are meant to be updated.
  - target: {kinds: [CloneSet]}
    ready: |
      self.status.?availableReplicas.orValue(self.status.?updatedAvailableReplicas.orValue(0))
        >= self.spec.?replicas.orValue(1)
      && self.status.?updatedReadyReplicas.orValue(0)
        >= self.status.?expectedUpdatedReplicas.orValue(self.spec.?replicas.orValue(1))
    failed: self.status.conditions.exists(c, c.type in ['FailedScale', 'FailedUpdate'] && c.status == 'True')
  - target: {kinds: [StatefulSet]}
    ready: |
      self.status.?availableReplicas.orValue(self.status.?updatedAvailableReplicas.orValue(0))
        >= self.spec.?replicas.orValue(1)
      && self.status.?updatedReplicas.orValue(self.status.?updatedReadyReplicas.orValue(0))
        >= self.spec.?replicas.orValue(1) - self.spec.?updateStrategy.?rollingUpdate.?partition.orValue(0)
    failed: self.status.conditions.exists(c, c.type in ['FailedCreatePod', 'FailedUpdatePod'] && c.status == 'True')
  - target: {kinds: [DaemonSet]}
    ready: |
      self.status.?numberAvailable.orValue(0) >= self.status.desiredNumberScheduled
      && self.status.?updatedNumberScheduled.orValue(0)
        >= self.status.desiredNumberScheduled - self.?spec.?updateStrategy.?rollingUpdate.?partition.orValue(0)
  - target: {kinds: [BroadcastJob]}
    ready: |
      self.status.phase == 'completed'
      || self.spec.completionPolicy.type == 'Never'
      && self.status.succeeded == self.status.desired
    failed: self.status.phase == 'failed' || self.status.phase == 'completed' && self.status.failed > 0
  - target: {kinds: [Rollout]}
    ready: self.status.phase in ['Healthy', 'Disabled']
    failed: self.status.conditions.exists(c, c.type == 'Succeeded' && c.status == 'False')
    quote: [/status/phase, /status/message]
  - target: {kinds: [GameServer]}
    ready: self.status.currentState == 'Ready'
    failed: self.status.currentState == 'Crash'
  - target: {kinds: [GameServerSet]}
    ready: |
      self.status.?readyReplicas.orValue(0) >= self.spec.replicas
      && self.status.?updatedReadyReplicas.orValue(0)
        >= self.spec.replicas - self.spec.?updateStrategy.?rollingUpdate.?partition.orValue(0)
