HelmRepository.source.toolkit.fluxcd.io:
  - expect: Ready
    spec: {type: oci}
  - expect: Progressing
  - expect: Failed
    status:
      conditions:
        - {type: Stalled, status: 'True', reason: URLInvalid}
        - {type: Ready, status: 'False', reason: URLInvalid}
Kustomization.kustomize.toolkit.fluxcd.io:
  - expect: Ready
    status: {conditions: [{type: Ready, status: 'True', reason: ReconciliationSucceeded}]}
  - expect: Progressing
    says: source not found
    status: {conditions: [{type: Ready, status: 'False', reason: ArtifactFailed, message: source not found}]}
  - expect: Progressing
    says: HealthCheckFailed
    status:
      observedGeneration: 1
      conditions: [{type: Ready, status: 'False', reason: HealthCheckFailed, observedGeneration: 2, message: timeout}]
  - expect: Failed
    status:
      conditions:
        - {type: Ready, status: 'False', reason: BuildFailed}
        - {type: Reconciling, status: 'True', reason: ProgressingWithRetry}
HelmRelease.helm.toolkit.fluxcd.io:
  - expect: Progressing
    status:
      conditions:
        - {type: Ready, status: 'False', reason: UpgradeFailed}
        - {type: Reconciling, status: 'True', reason: ProgressingWithRetry}
  - expect: Failed
    status:
      conditions:
        - {type: Ready, status: 'False', reason: UpgradeFailed}
        - {type: Stalled, status: 'True', reason: RetriesExceeded}
Alert.notification.toolkit.fluxcd.io:
  - expect: Ready
