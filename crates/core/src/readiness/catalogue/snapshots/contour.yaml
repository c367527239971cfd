HTTPProxy.projectcontour.io:
  - expect: Ready
    status: {currentStatus: valid}
  - expect: Progressing
    status: {currentStatus: orphaned}
  - expect: Failed
    says: no such secret
    status: {currentStatus: invalid, description: no such secret}
ExtensionService.projectcontour.io:
  - expect: Ready
    status: {conditions: [{type: Valid, status: 'True'}]}
  - expect: Failed
    status: {conditions: [{type: Valid, status: 'False', reason: ErrorPresent}]}
