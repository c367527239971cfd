Canary.flagger.app:
  - expect: Ready
    status: {phase: Initialized}
  - expect: Progressing
    says: canaryWeight=50
    status: {phase: WaitingPromotion, canaryWeight: 50}
  - expect: Failed
    status: {phase: Failed, conditions: [{type: Promoted, status: 'False', reason: Failed, message: rolled back}]}
