ConfigConnector.core.cnrm.cloud.google.com:
  - expect: Ready
    status: {healthy: true}
  - expect: Progressing
    status: {healthy: false}
ControllerResource.customize.core.cnrm.cloud.google.com:
  - expect: Ready
    status: {healthy: true}
  - expect: Progressing
StorageBucket.storage.cnrm.cloud.google.com:
  - expect: Ready
    status: {conditions: [{type: Ready, status: 'True', reason: UpToDate}]}
  - expect: Progressing
    status: {conditions: [{type: Ready, status: 'False', reason: DependencyNotReady}]}
  - expect: Failed
    status: {conditions: [{type: Ready, status: 'False', reason: UpdateFailed}]}
