TridentOrchestrator.trident.netapp.io:
  - expect: Ready
    status: {status: Installed}
  - expect: Progressing
    status: {status: Updating}
  - expect: Failed
    status: {status: Failed}
TridentBackendConfig.trident.netapp.io:
  - expect: Ready
    status: {phase: Bound, lastOperationStatus: Success}
  - expect: Failed
    status: {phase: Bound, lastOperationStatus: Failed}
Backup.astra.netapp.io:
  - expect: Ready
    status: {state: Completed}
  - expect: Progressing
    status: {state: Running}
AppVault.protect.trident.netapp.io:
  - expect: Ready
    status: {state: Available}
  - expect: Failed
    status: {state: Error}
