project: Keycloak
groups: [k8s.keycloak.org, keycloak.org]
rules:
  # The operator also sets HasErrors for a pod that restarts while its database starts. Early releases write booleans.
  - target: {group: k8s.keycloak.org, kinds: [Keycloak]}
    ready: |
      self.status.conditions.exists(c, c.type == 'Ready' && string(c.status).lowerAscii() == 'true')
      && !self.status.conditions.exists(c, c.type in ['HasErrors', 'RollingUpdate']
        && string(c.status).lowerAscii() == 'true')
    failed: |
      self.status.conditions.exists(c, c.type == 'HasErrors' && c.status == 'True')
      && !self.status.conditions.exists(c, c.type == 'HasErrors' && c.?message.orValue('').contains('Waiting'))
  - target: {group: k8s.keycloak.org, kinds: [KeycloakRealmImport]}
    condition: {type: Done}
    failed: self.status.conditions.exists(c, c.type == 'HasErrors' && c.status == 'True')
  # In the operator before Keycloak 17, reconciling is the phase of a resource that is well.
  - target: {group: keycloak.org, kinds: [Keycloak, KeycloakRealm, KeycloakClient]}
    ready: self.status.ready
    quote: [/status/phase, /status/message]
