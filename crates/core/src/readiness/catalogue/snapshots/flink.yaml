FlinkDeployment.flink.apache.org:
  - expect: Ready
    status: {jobManagerDeploymentStatus: READY, jobStatus: {state: RUNNING}, reconciliationStatus: {state: DEPLOYED}}
  - expect: Ready
    spec: {mode: native}
    status: {jobManagerDeploymentStatus: READY}
  - expect: Progressing
    spec: {job: {}}
    status: {jobManagerDeploymentStatus: READY, jobStatus: {state: RESTARTING}}
  - expect: Progressing
    status: {jobStatus: {state: RUNNING}, reconciliationStatus: {state: UPGRADING}}
  - expect: Failed
    says: no such image
    status: {jobManagerDeploymentStatus: ERROR, error: no such image}
