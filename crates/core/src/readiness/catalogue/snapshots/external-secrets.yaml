ExternalSecret.external-secrets.io:
  - expect: Ready
    status: {conditions: [{type: Ready, status: 'True', reason: SecretSynced}]}
  - expect: Progressing
  - expect: Progressing
    says: SecretSyncedError
    status: {conditions: [{type: Ready, status: 'False', reason: SecretSyncedError}]}
  - expect: Failed
    status:
      conditions:
        - {type: Ready, status: 'False', reason: SecretSyncedError, message: target is owned by another ExternalSecret}
SecretStore.external-secrets.io:
  - expect: Progressing
    status: {conditions: [{type: Ready, status: 'False', reason: InvalidProviderConfig}]}
ClusterExternalSecret.external-secrets.io:
  - expect: Ready
    status: {conditions: [{type: NotReady, status: 'True'}, {type: Ready, status: 'True'}]}
  - expect: Progressing
    status: {conditions: [{type: Ready, status: 'True'}, {type: PartiallyReady, status: 'True'}]}
ExternalSecret.kubernetes-client.io:
  - expect: Ready
    status: {status: SUCCESS}
  - expect: Failed
    says: no such key
    status: {status: 'ERROR, no such key'}
