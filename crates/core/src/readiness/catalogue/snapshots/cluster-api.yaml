Cluster.cluster.x-k8s.io:
  - expect: Ready
    status: {phase: Provisioned, conditions: [{type: Ready, status: 'True'}]}
  - expect: Progressing
    status: {phase: Provisioned, conditions: [{type: Ready, status: 'False', severity: Warning}]}
  - expect: Failed
    status: {phase: Provisioning, conditions: [{type: Ready, status: 'False', severity: Error}]}
MachineDeployment.cluster.x-k8s.io:
  - expect: Ready
    status: {phase: Running}
  - expect: Progressing
    status: {phase: ScalingUp}
MachineHealthCheck.cluster.x-k8s.io:
  - expect: Ready
    status: {currentHealthy: 2, expectedMachines: 2}
  - expect: Progressing
    status: {expectedMachines: 2}
  - expect: Failed
    status: {expectedMachines: 2, conditions: [{type: RemediationAllowed, status: 'False', reason: TooManyUnhealthy}]}
AWSManagedControlPlane.controlplane.cluster.x-k8s.io:
  - expect: Ready
    status: {ready: true, conditions: [{type: Ready, status: 'True'}]}
  - expect: Progressing
    status: {ready: true, conditions: [{type: Ready, status: 'True'}, {type: EKSControlPlaneUpdating, status: 'True'}]}
  - expect: Failed
    status: {ready: false, failureMessage: in an unexpected state}
Machine.cluster.x-k8s.io:
  - expect: Progressing
    status: {phase: Provisioned, conditions: [{type: Ready, status: 'True'}]}
