ClusterPolicy.kyverno.io:
  - expect: Ready
    status: {conditions: [{type: Ready, status: 'True', reason: Succeeded}]}
  - expect: Ready
    status: {ready: true}
  - expect: Progressing
    status: {conditions: [{type: Ready, status: 'False', reason: Failed}]}
ValidatingPolicy.policies.kyverno.io:
  - expect: Ready
    status: {conditionStatus: {ready: true}}
  - expect: Progressing
    says: RBAC
    status:
      conditionStatus: {ready: false, conditions: [{type: RBACPermissionsGranted, status: 'False', reason: Failed}]}
