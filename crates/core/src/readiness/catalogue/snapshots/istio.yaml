IstioOperator.install.istio.io:
  - expect: Ready
    status: {status: HEALTHY}
  - expect: Progressing
    status: {status: RECONCILING}
  - expect: Failed
    status: {status: ERROR}
Istio.sailoperator.io:
  - expect: Ready
    status: {conditions: [{type: Reconciled, status: 'True'}, {type: Ready, status: 'True'}]}
  - expect: Progressing
    status: {conditions: [{type: Reconciled, status: 'True'}, {type: Ready, status: 'False', reason: IstiodNotReady}]}
  - expect: Failed
    status: {conditions: [{type: Reconciled, status: 'False', reason: ReconcileError}]}
VirtualService.networking.istio.io:
  - expect: Ready
  - expect: Ready
    status: {validationMessages: [{level: WARNING, type: {code: IST0130}}]}
  - expect: Progressing
    says: IST0101
    status: {validationMessages: [{level: ERROR, type: {code: IST0101}}]}
