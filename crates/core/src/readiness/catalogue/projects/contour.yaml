project: Contour
groups: [projectcontour.io]
rules:
  # An orphan waits for the proxy that includes it.
  - target: {kinds: [HTTPProxy]}
    ready: self.status.currentStatus == 'valid'
    failed: self.status.currentStatus == 'invalid'
    quote: [/status/currentStatus, /status/description, /status/conditions/0/errors/0/message]
  - target: {kinds: [ExtensionService]}
    condition: {type: Valid}
    failed: self.status.conditions.exists(c, c.type == 'Valid' && c.status == 'False')
