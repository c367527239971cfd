project: CSI volume snapshots
groups: [snapshot.storage.k8s.io, groupsnapshot.storage.k8s.io]
rules:
  # The controller tries again after an error, and clears it on success.
  - target: {kinds: [VolumeSnapshot, VolumeSnapshotContent, VolumeGroupSnapshot, VolumeGroupSnapshotContent]}
    ready: self.status.readyToUse
    quote: [/status/readyToUse, /status/error/message]
