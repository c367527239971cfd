CloneSet.apps.kruise.io:
  - expect: Ready
    spec: {replicas: 4}
    status: {availableReplicas: 4, updatedReadyReplicas: 1, expectedUpdatedReplicas: 1}
  - expect: Progressing
    spec: {replicas: 4}
    status: {availableReplicas: 4, updatedReadyReplicas: 1, expectedUpdatedReplicas: 4}
  - expect: Failed
    spec: {replicas: 4}
    status: {conditions: [{type: FailedScale, status: 'True'}]}
StatefulSet.apps.kruise.io:
  - expect: Ready
    spec: {replicas: 3, updateStrategy: {rollingUpdate: {partition: 2}}}
    status: {availableReplicas: 3, updatedReplicas: 1}
  - expect: Progressing
    spec: {replicas: 3}
    status: {availableReplicas: 3, updatedReplicas: 1}
DaemonSet.apps.kruise.io:
  - expect: Ready
    status: {desiredNumberScheduled: 2, numberAvailable: 2, updatedNumberScheduled: 2}
  - expect: Progressing
    status: {desiredNumberScheduled: 2, numberAvailable: 2}
BroadcastJob.apps.kruise.io:
  - expect: Ready
    status: {phase: completed, failed: 0}
  - expect: Progressing
    status: {phase: running, desired: 2, succeeded: 1}
  - expect: Failed
    status: {phase: completed, failed: 1}
Rollout.rollouts.kruise.io:
  - expect: Ready
    status: {phase: Healthy}
  - expect: Progressing
    status: {phase: Progressing}
GameServer.game.kruise.io:
  - expect: Ready
    status: {currentState: Ready}
  - expect: Failed
    status: {currentState: Crash}
GameServerSet.game.kruise.io:
  - expect: Ready
    spec: {replicas: 2}
    status: {readyReplicas: 2, updatedReadyReplicas: 2}
  - expect: Progressing
    spec: {replicas: 2}
    status: {readyReplicas: 2}
