Policy.policy.open-cluster-management.io:
  - expect: Ready
    status: {compliant: Compliant}
  - expect: Ready
    status: {placement: [{placement: nowhere}]}
  - expect: Progressing
    status: {compliant: Pending}
  - expect: Failed
    status: {compliant: NonCompliant}
ConfigurationPolicy.policy.open-cluster-management.io:
  - expect: Ready
    status: {compliant: Compliant, lastEvaluatedGeneration: 2}
  - expect: Progressing
    status: {compliant: NonCompliant, lastEvaluatedGeneration: 1}
