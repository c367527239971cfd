project: OpenTelemetry Operator
groups: [opentelemetry.io]
rules:
  # statusReplicas reads ready/all. A sidecar has no pods of its own.
  - target: {kinds: [OpenTelemetryCollector]}
    ready: |
      self.?spec.?mode.orValue('') == 'sidecar'
      || self.status.scale.statusReplicas.split('/')[0] == self.status.scale.statusReplicas.split('/')[1]
    quote: [/status/scale/statusReplicas]
