project: Flagger
groups: [flagger.app]
rules:
  - target: {kinds: [Canary]}
    ready: self.status.phase in ['Initialized', 'Succeeded']
    failed: self.status.phase == 'Failed'
    quote: [/status/phase, /status/canaryWeight, /status/conditions/0/message]
