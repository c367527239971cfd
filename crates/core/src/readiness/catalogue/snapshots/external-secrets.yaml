ExternalSecret.external-secrets.io:
  - expect: Ready
    status: {conditions: [{type: Ready, status: 'True', reason: SecretSynced}]}
  - expect: Progressing
  - expect: Failed
    status: {conditions: [{type: Ready, status: 'False', reason: SecretSyncedError}]}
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
