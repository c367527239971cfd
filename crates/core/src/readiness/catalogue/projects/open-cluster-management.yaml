project: Open Cluster Management
groups: [policy.open-cluster-management.io]
rules:
  # A policy that is placed on no cluster has no verdict.
  - target: {kinds: [Policy]}
    ready: |
      has(self.status.compliant)
      ? self.status.compliant == 'Compliant'
      : has(self.status.placement)
      && !has(self.status.status)
    failed: self.status.compliant == 'NonCompliant'
  - target: {kinds: [ConfigurationPolicy, CertificatePolicy, OperatorPolicy, IamPolicy]}
    ready: self.status.compliant == 'Compliant'
    failed: self.status.compliant == 'NonCompliant'
