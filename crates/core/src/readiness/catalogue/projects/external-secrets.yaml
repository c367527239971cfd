project: External Secrets
groups: [external-secrets.io, kubernetes-client.io]
rules:
  # A provider that is down or a store that is not ready has the same reason as a wrong key, and is tried again. The
  # controller gives up only on a target that it may not write.
  - target: {group: external-secrets.io, kinds: [ExternalSecret, PushSecret, SecretStore, ClusterSecretStore]}
    condition: {type: Ready}
    failed: |
      self.status.conditions.exists(c, c.type == 'Ready' && c.status == 'False'
        && c.?message.orValue('').matches('target is immutable|owned by another|failed to take ownership'))
  # Its conditions are a history.
  - target: {kinds: [ClusterExternalSecret]}
    ready: |
      self.status.conditions[size(self.status.conditions) - 1].type == 'Ready'
      && self.status.conditions[size(self.status.conditions) - 1].status == 'True'
  - target: {group: kubernetes-client.io, kinds: [ExternalSecret]}
    ready: self.status.status == 'SUCCESS'
    failed: self.status.status.startsWith('ERROR')
