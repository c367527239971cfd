SparkApplication.sparkoperator.k8s.io:
  - expect: Ready
    status: {applicationState: {state: RUNNING}}
  - expect: Progressing
    status: {applicationState: {state: SUBMITTED}}
  - expect: Failed
    says: the driver exited
    status: {applicationState: {state: FAILED, errorMessage: the driver exited}}
