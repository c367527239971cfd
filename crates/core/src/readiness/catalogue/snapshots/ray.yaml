RayCluster.ray.io:
  - expect: Ready
    status: {state: ready}
  - expect: Progressing
    status: {desiredWorkerReplicas: 1}
RayJob.ray.io:
  - expect: Ready
    status: {jobStatus: SUCCEEDED, jobDeploymentStatus: Complete}
  - expect: Progressing
    status: {jobStatus: RUNNING, jobDeploymentStatus: Running}
  - expect: Failed
    status: {jobDeploymentStatus: Failed}
