ManagedCertificate.networking.gke.io:
  - expect: Ready
    status: {certificateStatus: Active}
  - expect: Progressing
    status: {certificateStatus: Provisioning, domainStatus: [{domain: example.com, status: FailedNotVisible}]}
  - expect: Failed
    status: {certificateStatus: Provisioning, domainStatus: [{domain: example.com, status: FailedCaaForbidden}]}
