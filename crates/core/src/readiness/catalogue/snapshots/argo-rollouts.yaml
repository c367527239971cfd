Rollout.argoproj.io:
  - expect: Progressing
    metadata: {annotations: {rollout.argoproj.io/workload-generation: '3'}}
    status: {phase: Healthy, workloadObservedGeneration: '2'}
  - expect: Ready
    metadata: {annotations: {rollout.argoproj.io/workload-generation: '3'}}
    status: {phase: Healthy, workloadObservedGeneration: '3'}
  - expect: Progressing
    says: no status
  - expect: Ready
    status: {phase: Healthy, observedGeneration: '2'}
  - expect: Progressing
    says: observe
    status: {phase: Healthy, observedGeneration: '1'}
  - expect: Progressing
    says: CanaryPauseStep
    status: {phase: Paused, message: CanaryPauseStep}
  - expect: Failed
    says: RolloutAborted
    status: {phase: Degraded, abort: true, message: RolloutAborted}
  - expect: Ready
    spec: {replicas: 2}
    status: {currentPodHash: b, stableRS: b, replicas: 2, updatedReplicas: 2, availableReplicas: 2}
  - expect: Progressing
    spec: {replicas: 2}
    status: {currentPodHash: b, stableRS: a, replicas: 2, updatedReplicas: 2, availableReplicas: 2}
  - expect: Failed
    status: {conditions: [{type: InvalidSpec, status: 'True', reason: InvalidSpec}]}
AnalysisRun.argoproj.io:
  - expect: Ready
    status: {phase: Successful}
  - expect: Progressing
    status: {phase: Running}
  - expect: Progressing
    status: {phase: Inconclusive}
  - expect: Failed
    says: error rate
    status: {phase: Failed, message: the error rate is too high}
