CephCluster.ceph.rook.io:
  - expect: Ready
    status: {phase: Ready, ceph: {health: HEALTH_WARN}}
  - expect: Progressing
    says: Mons
    status: {phase: Progressing, message: Configuring Ceph Mons}
  - expect: Failed
    says: HEALTH_ERR
    status: {phase: Ready, ceph: {health: HEALTH_ERR}}
CephBlockPool.ceph.rook.io:
  - expect: Ready
    status: {phase: Ready}
  - expect: Progressing
    status: {phase: Failure}
ObjectBucketClaim.objectbucket.io:
  - expect: Ready
    status: {phase: Bound}
  - expect: Progressing
  - expect: Failed
    status: {phase: Failed}
