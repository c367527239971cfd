Provider.pkg.crossplane.io:
  - expect: Ready
    status: {conditions: [{type: Installed, status: 'True'}, {type: Healthy, status: 'True'}]}
  - expect: Progressing
    status:
      conditions:
        - {type: Installed, status: 'True'}
        - {type: Healthy, status: 'False', reason: UnhealthyPackageRevision}
ProviderRevision.pkg.crossplane.io:
  - expect: Ready
    status: {conditions: [{type: RevisionHealthy, status: 'True'}, {type: RuntimeHealthy, status: 'True'}]}
  - expect: Progressing
    status: {conditions: [{type: RevisionHealthy, status: 'True'}, {type: RuntimeHealthy, status: 'False'}]}
CompositeResourceDefinition.apiextensions.crossplane.io:
  - expect: Ready
    status: {conditions: [{type: Established, status: 'True'}]}
  - expect: Progressing
Composition.apiextensions.crossplane.io:
  - expect: Ready
StackInstall.stacks.crossplane.io:
  - expect: Ready
    status: {conditionedStatus: {conditions: [{type: Ready, status: 'True'}]}}
  - expect: Progressing
    status: {conditionedStatus: {conditions: [{type: Ready, status: 'False'}]}}
ProviderConfig.aws.upbound.io:
  - expect: Ready
    status: {users: 3}
Bucket.s3.aws.upbound.io:
  - expect: Ready
    spec: {forProvider: {}}
    status: {conditions: [{type: Ready, status: 'True'}, {type: Synced, status: 'True'}]}
  - expect: Ready
    spec: {forProvider: {}}
    status: {conditions: [{type: Ready, status: 'True'}, {type: Synced, status: 'False', reason: ReconcilePaused}]}
  - expect: Progressing
    spec: {forProvider: {}}
  - expect: Progressing
    spec: {forProvider: {}}
    status: {conditions: [{type: Synced, status: 'False', reason: ReconcileError, message: cannot resolve references}]}
  - expect: Failed
    spec: {forProvider: {}}
    says: access denied
    status:
      conditions:
        - {type: Ready, status: 'True'}
        - {type: Synced, status: 'False', reason: ReconcileError, message: access denied}
