project: Tekton
groups: [tekton.dev]
rules:
  - target: {kinds: [PipelineRun, TaskRun]}
    condition: {type: Succeeded}
    failed: self.status.conditions.exists(c, c.type == 'Succeeded' && c.status == 'False')
