project: External Secrets
groups: [external-secrets.io, kubernetes-client.io]
rules:
  - target: {group: external-secrets.io, kinds: [ExternalSecret, PushSecret, SecretStore, ClusterSecretStore]}
    condition: {type: Ready}
    failed: |
      self.status.conditions.exists(c, c.type == 'Ready' && c.status == 'False'
        && c.reason in ['SecretSyncedError', 'Errored', 'InvalidProviderConfig', 'ValidationFailed'])
  # Its conditions are a history.
  - target: {kinds: [ClusterExternalSecret]}
    ready: |
      self.status.conditions[size(self.status.conditions) - 1].type == 'Ready'
      && self.status.conditions[size(self.status.conditions) - 1].status == 'True'
  - target: {group: kubernetes-client.io, kinds: [ExternalSecret]}
    ready: self.status.status == 'SUCCESS'
    failed: self.status.status.startsWith('ERROR')
