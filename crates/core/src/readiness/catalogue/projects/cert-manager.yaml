project: cert-manager
groups: [cert-manager.io, acme.cert-manager.io, certmanager.k8s.io]
rules:
  - target: {kinds: [Certificate]}
    condition: {type: Ready}
    failed: |
      self.status.conditions.exists(c, c.type == 'Ready' && c.status == 'False' && c.reason == 'ConfigError')
      || self.status.conditions.exists(c, c.type == 'Issuing' && c.status == 'False' && c.reason == 'Failed')
      && !self.status.conditions.exists(c, c.type == 'Ready' && c.status == 'True')
  - target: {kinds: [CertificateRequest]}
    condition: {type: Ready}
    failed: |
      self.status.conditions.exists(c, c.type in ['Denied', 'InvalidRequest'] && c.status == 'True')
      || self.status.conditions.exists(c, c.type == 'Ready' && c.status == 'False' && c.reason in ['Failed', 'Denied'])
  # ErrGetKeyPair passes once the CA's certificate has been issued. An ACME server that cannot be reached, and a Secret
  # that is not there yet, are tried again.
  - target: {kinds: [Issuer, ClusterIssuer]}
    condition: {type: Ready}
    failed: |
      self.status.conditions.exists(c, c.type == 'Ready' && c.status == 'False'
        && c.reason in ['ErrRegisterACMEAccount', 'ErrVerifyACMEAccount', 'ErrInvalidKeyPair', 'InvalidConfig',
          'InvalidURL', 'InvalidSolver']
        && !c.?message.orValue('').matches('dial tcp|[Tt]imeout|deadline exceeded|connection re|secrets? .* not found'))
