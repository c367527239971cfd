VirtualMachine.kubevirt.io:
  - expect: Ready
    status: {ready: true, printableStatus: Running}
  - expect: Ready
    spec: {runStrategy: Halted}
    status: {printableStatus: Stopped, conditions: [{type: Ready, status: 'False'}]}
  - expect: Progressing
    spec: {runStrategy: Always}
    status: {printableStatus: Stopped, conditions: [{type: Ready, status: 'False'}]}
  - expect: Failed
    status: {printableStatus: CrashLoopBackOff}
VirtualMachineInstance.kubevirt.io:
  - expect: Ready
    status: {phase: Running, conditions: [{type: Ready, status: 'True'}]}
  - expect: Progressing
    status: {phase: Scheduled}
DataVolume.cdi.kubevirt.io:
  - expect: Ready
    status: {phase: WaitForFirstConsumer, conditions: [{type: Ready, status: 'False'}]}
  - expect: Progressing
    status: {phase: ImportInProgress}
  - expect: Failed
    status: {phase: ImportInProgress, conditions: [{type: Running, status: 'False', reason: Error}]}
