project: Spot Ocean CD
groups: [spot.io]
rules:
  - target: {kinds: [SpotDeployment]}
    ready: self.status.phase == 'Healthy'
    failed: self.status.phase == 'Degraded'
