project: Grafana Operator
groups: [grafana.integreatly.org]
rules:
  # A stage also fails while Grafana starts.
  - target: {kinds: [Grafana]}
    ready: self.status.stage == 'complete' && self.status.stageStatus == 'success'
    quote: [/status/stage, /status/stageStatus, /status/lastMessage]
  # Early releases have no conditions here. Applying fails, and is tried again, while an instance is down.
  - target:
      kinds:
        [GrafanaDashboard, GrafanaDatasource, GrafanaFolder, GrafanaAlertRuleGroup, GrafanaContactPoint,
         GrafanaNotificationPolicy, GrafanaNotificationTemplate, GrafanaMuteTiming, GrafanaLibraryPanel]
    ready: |
      !self.status.?NoMatchingInstances.orValue(false)
      && self.status.?conditions.orValue([]).all(c, c.type.endsWith('Synchronized') ? c.status == 'True'
        : c.type != 'NoMatchingInstance')
      && size(self.status) > 0
    failed: self.status.conditions.exists(c, c.type == 'InvalidSpec' && c.status == 'True')
