project: Loki Operator
groups: [loki.grafana.com]
rules:
  - target: {kinds: [LokiStack]}
    condition: {type: Ready}
    failed: self.status.conditions.exists(c, c.type == 'Failed' && c.status == 'True')
