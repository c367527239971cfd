project: Argo Workflows
groups: [argoproj.io]
rules:
  - target: {kinds: [Workflow]}
    ready: self.status.phase == 'Succeeded'
    failed: self.status.phase in ['Failed', 'Error']
    quote: [/status/phase, /status/progress, /status/message]
