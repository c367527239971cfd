project: Google Kubernetes Engine
groups: [networking.gke.io]
rules:
  # A domain is FailedNotVisible until its DNS record has spread.
  - target: {kinds: [ManagedCertificate]}
    ready: self.status.certificateStatus == 'Active'
    failed: |
      self.status.certificateStatus in ['ProvisioningFailedPermanently', 'RenewalFailed']
      || self.status.domainStatus.exists(d, d.status in ['FailedCaaForbidden', 'FailedRateLimited'])
    quote: [/status/certificateStatus, /status/domainStatus]
