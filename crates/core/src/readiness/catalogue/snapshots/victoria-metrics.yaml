VMAgent.operator.victoriametrics.com:
  - expect: Ready
    status: {updateStatus: operational}
  - expect: Progressing
    status: {updateStatus: expanding}
  - expect: Failed
    says: no such secret
    status: {updateStatus: failed, reason: no such secret}
VMCluster.operator.victoriametrics.com:
  - expect: Ready
    status: {clusterStatus: operational}
