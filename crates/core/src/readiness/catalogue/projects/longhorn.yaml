project: Longhorn
groups: [longhorn.io]
rules:
  - target: {kinds: [Volume]}
    ready: self.status.state == 'detached' || self.status.state == 'attached' && self.status.robustness == 'healthy'
    failed: self.status.robustness == 'faulted'
    quote: [/status/state, /status/robustness]
