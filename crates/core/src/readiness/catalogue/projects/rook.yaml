project: Rook
groups: [ceph.rook.io, objectbucket.io]
rules:
  # HEALTH_WARN is usual in a working cluster, and does not count.
  - target: {kinds: [CephCluster]}
    ready: self.status.phase in ['Ready', 'Connected'] && self.status.ceph.health in ['HEALTH_OK', 'HEALTH_WARN']
    failed: |
      self.status.phase == 'Failure'
      || self.status.phase in ['Ready', 'Connected']
      && self.status.ceph.health == 'HEALTH_ERR'
    quote: [/status/phase, /status/ceph/health, /status/message]
  # These fail and are tried again for as long as their cluster is starting.
  - target:
      kinds:
        [CephBlockPool, CephFilesystem, CephObjectStore, CephObjectStoreUser, CephNFS, CephFilesystemSubVolumeGroup]
    ready: self.status.phase in ['Ready', 'Connected']
    quote: [/status/phase, /status/message]
  - target: {kinds: [ObjectBucketClaim]}
    ready: self.status.phase == 'Bound'
    failed: self.status.phase == 'Failed'
