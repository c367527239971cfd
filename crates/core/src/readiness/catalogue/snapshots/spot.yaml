SpotDeployment.spot.io:
  - expect: Ready
    status: {phase: Healthy}
  - expect: Progressing
    status: {phase: Paused}
  - expect: Failed
    status: {phase: Degraded}
