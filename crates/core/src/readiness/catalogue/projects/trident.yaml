project: NetApp Trident and Astra
groups: [trident.netapp.io, astra.netapp.io, protect.trident.netapp.io]
rules:
  - target: {kinds: [TridentOrchestrator]}
    ready: self.status.status in ['Installed', 'Updated']
    failed: self.status.status in ['Failed', 'Error']
  - target: {kinds: [TridentBackendConfig]}
    ready: self.status.phase == 'Bound' && self.status.lastOperationStatus == 'Success'
    failed: self.status.lastOperationStatus == 'Failed' || self.status.phase == 'Lost'
    quote: [/status/phase, /status/lastOperationStatus, /status/message]
  - target: {kinds: [Backup, Snapshot, ResourceBackup, ResticVolumeBackup, ExecHooksRun]}
    ready: self.status.state == 'Completed'
    failed: self.status.state in ['Failed', 'Error']
    quote: [/status/state, /status/error]
  - target: {kinds: [AppVault]}
    ready: self.status.state.lowerAscii() == 'available'
    failed: self.status.state.lowerAscii() in ['error', 'failed']
