VolumeSnapshot.snapshot.storage.k8s.io:
  - expect: Ready
    status: {readyToUse: true}
  - expect: Progressing
  - expect: Progressing
    says: not bound
    status: {readyToUse: false, error: {message: the claim is not bound}}
