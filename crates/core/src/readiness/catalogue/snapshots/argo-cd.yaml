Application.argoproj.io:
  - expect: Ready
    status: {health: {status: Healthy}, sync: {status: OutOfSync}}
  - expect: Progressing
    status: {health: {status: Missing}}
  - expect: Progressing
    says: no such branch
    status: {health: {status: Healthy}, conditions: [{type: ComparisonError, message: no such branch}]}
  - expect: Failed
    status: {health: {status: Degraded}}
ArgoCD.argoproj.io:
  - expect: Ready
    status: {phase: Available, sso: Unknown}
  - expect: Progressing
    status: {phase: Pending}
AppProject.argoproj.io:
  - expect: Ready
