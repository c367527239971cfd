PerconaXtraDBCluster.pxc.percona.com:
  - expect: Ready
    status:
      state: ready
      conditions:
        - {type: error, status: 'True', reason: ErrorReconcile}
        - {type: initializing, status: 'True'}
        - {type: ready, status: 'True'}
  - expect: Progressing
    status: {state: initializing}
  - expect: Failed
    status: {state: error}
PerconaPGCluster.pgv2.percona.com:
  - expect: Ready
    status: {state: paused}
  - expect: Progressing
    status: {state: stopping}
