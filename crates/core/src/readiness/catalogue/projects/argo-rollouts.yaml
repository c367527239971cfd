project: Argo Rollouts
groups: [argoproj.io]
rules:
  # A rollout that is paused at a step is not done. Releases before 1.0 have no phase. The annotation has
  # the generation of a workloadRef's Deployment.
  - target: {kinds: [Rollout]}
    ready: |
      has(self.status.phase)
      ? self.status.phase == 'Healthy'
      && (!has(self.status.workloadObservedGeneration) || self.status.workloadObservedGeneration ==
        self.metadata.?annotations.orValue({})[?'rollout.argoproj.io/workload-generation']
          .orValue(self.status.workloadObservedGeneration))
      : self.status.currentPodHash == self.status.stableRS
      && self.status.?updatedReplicas.orValue(0) == self.status.?replicas.orValue(0)
      && self.status.?availableReplicas.orValue(0) >= self.spec.?replicas.orValue(1)
    failed: |
      self.status.phase == 'Degraded'
      || self.status.abort == true
      || self.status.conditions.exists(c, c.type == 'InvalidSpec' && c.status == 'True')
      || self.status.conditions.exists(c, c.type == 'Progressing' && c.reason == 'ProgressDeadlineExceeded')
    quote: [/status/phase, /status/message]
  - target: {kinds: [AnalysisRun, Experiment]}
    ready: self.status.phase == 'Successful'
    failed: self.status.phase in ['Failed', 'Error']
    quote: [/status/phase, /status/message]
