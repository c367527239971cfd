project: Numaflow and Numaplane
groups: [numaflow.numaproj.io, numaplane.numaproj.io]
rules:
  # Numaplane labels the object whose progressive upgrade it has judged to have failed.
  - target: {group: numaflow.numaproj.io, kinds: [Pipeline, MonoVertex, Vertex, InterStepBufferService]}
    ready: |
      self.status.phase == 'Paused'
      || self.status.phase == 'Running'
      && self.status.conditions.all(c, c.status == 'True')
    failed: |
      self.status.phase == 'Failed'
      || self.metadata.labels['numaplane.numaproj.io/progressive-result-state'] == 'failed'
  # The health of what is paused is unknown.
  - target:
      group: numaplane.numaproj.io
      kinds:
        [PipelineRollout, MonoVertexRollout, ISBServiceRollout, NumaflowControllerRollout]
    ready: |
      self.status.phase == 'Deployed'
      && self.status.?upgradeInProgress.orValue('') == ''
      && self.status.conditions.exists(c, c.status == 'True' && (c.type == 'ChildResourcesHealthy'
        || c.type.endsWith('PausingOrPaused')))
    failed: |
      self.status.phase == 'Failed'
      || self.status.conditions.exists(c, c.type == 'ProgressiveUpgradeSucceeded' && c.status == 'False')
      || self.status.conditions.exists(c, c.type == 'ChildResourcesHealthy' && c.status == 'False'
        && c.reason.endsWith('Failed'))
