Alert.coralogix.com:
  - expect: Ready
    status: {conditions: [{type: RemoteSynced, status: 'True'}]}
  - expect: Progressing
  - expect: Failed
    status: {conditions: [{type: RemoteSynced, status: 'False', reason: RemoteUpdateFailed}]}
