DeploymentConfig.apps.openshift.io:
  - expect: Ready
    spec: {replicas: 1}
    status:
      availableReplicas: 1
      conditions: [{type: Progressing, status: 'True', reason: NewReplicationControllerAvailable}]
  - expect: Progressing
    spec: {replicas: 1}
    status:
      availableReplicas: 1
      conditions: [{type: Progressing, status: 'Unknown', reason: NewReplicationControllerCreated}]
  - expect: Failed
    spec: {replicas: 1}
    status: {conditions: [{type: Progressing, status: 'False', reason: ProgressDeadlineExceeded}]}
Route.route.openshift.io:
  - expect: Ready
    status: {ingress: [{conditions: [{type: Admitted, status: 'True'}]}]}
  - expect: Progressing
    status: {ingress: []}
  - expect: Failed
    says: HostAlreadyClaimed
    status: {ingress: [{conditions: [{type: Admitted, status: 'False', reason: HostAlreadyClaimed}]}]}
IngressController.operator.openshift.io:
  - expect: Ready
    spec: {replicas: 2}
    status: {availableReplicas: 2, conditions: [{type: Available, status: 'True'}, {type: Degraded, status: 'False'}]}
  - expect: Progressing
    spec: {replicas: 2}
    status: {availableReplicas: 1, conditions: [{type: Available, status: 'True'}, {type: Degraded, status: 'False'}]}
  - expect: Failed
    status: {conditions: [{type: Available, status: 'False'}, {type: Degraded, status: 'True'}]}
StorageCluster.ocs.openshift.io:
  - expect: Ready
    status: {conditions: [{type: Available, status: 'True'}, {type: Progressing, status: 'False'}]}
  - expect: Progressing
    status: {conditions: [{type: Available, status: 'False'}, {type: Progressing, status: 'True'}]}
MachineConfigPool.machineconfiguration.openshift.io:
  - expect: Ready
    status: {conditions: [{type: Updated, status: 'True'}, {type: Updating, status: 'False'}]}
  - expect: Progressing
    status: {conditions: [{type: Updated, status: 'False'}, {type: Updating, status: 'True'}]}
