project: Coralogix Operator
groups: [coralogix.com]
rules:
  - target: {kinds: [Alert, RecordingRuleGroupSet, RuleGroup, OutboundWebhook, Dashboard]}
    condition: {type: RemoteSynced}
    failed: |
      self.status.conditions.exists(c, c.type == 'RemoteSynced' && c.status == 'False' && c.reason.endsWith('Failed'))
