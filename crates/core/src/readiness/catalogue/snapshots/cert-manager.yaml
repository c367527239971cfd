Certificate.cert-manager.io:
  - expect: Ready
    status: {conditions: [{type: Ready, status: 'True'}, {type: Issuing, status: 'True', reason: Renewing}]}
  - expect: Progressing
    status: {conditions: [{type: Ready, status: 'False', reason: DoesNotExist}, {type: Issuing, status: 'True'}]}
  - expect: Progressing
    status: {conditions: [{type: Ready, status: 'True', observedGeneration: 1}]}
  - expect: Failed
    says: the order is invalid
    status:
      conditions:
        - {type: Ready, status: 'False', reason: DoesNotExist}
        - {type: Issuing, status: 'False', reason: Failed, message: the order is invalid}
CertificateRequest.cert-manager.io:
  - expect: Ready
    status: {conditions: [{type: Approved, status: 'True'}, {type: Ready, status: 'True'}]}
  - expect: Failed
    status: {conditions: [{type: Denied, status: 'True'}]}
Issuer.cert-manager.io:
  - expect: Ready
    status: {conditions: [{type: Ready, status: 'True', reason: KeyPairVerified}]}
  - expect: Progressing
    status: {conditions: [{type: Ready, status: 'False', reason: ErrGetKeyPair}]}
  - expect: Failed
    status: {conditions: [{type: Ready, status: 'False', reason: ErrRegisterACMEAccount}]}
  - expect: Failed
    status: {conditions: [{type: Ready, status: 'False', reason: InvalidURL}]}
  - expect: Progressing
    status:
      conditions: [{type: Ready, status: 'False', reason: ErrRegisterACMEAccount, message: 'dial tcp: no route'}]
