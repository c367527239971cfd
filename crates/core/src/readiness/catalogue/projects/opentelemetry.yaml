project: OpenTelemetry Operator
groups: [opentelemetry.io]
rules:
  # statusReplicas reads ready/all. It counts the pods that exist, so it is 0/0 before the first is made. A sidecar
  # has no pods of its own, and a DaemonSet may match no node.
  - target: {kinds: [OpenTelemetryCollector]}
    ready: |
      self.?spec.?mode.orValue('') == 'sidecar'
      || self.status.scale.statusReplicas.split('/')[0] == self.status.scale.statusReplicas.split('/')[1]
      && (self.?spec.?mode.orValue('') == 'daemonset'
        || int(self.status.scale.statusReplicas.split('/')[1]) >= self.?spec.?replicas.orValue(1))
    quote: [/status/scale/statusReplicas]
