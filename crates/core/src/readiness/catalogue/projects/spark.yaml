project: Spark Operator
groups: [sparkoperator.k8s.io]
rules:
  # An application that runs counts as ready, since a streaming one never ends.
  - target: {kinds: [SparkApplication]}
    ready: self.status.applicationState.state in ['RUNNING', 'COMPLETED']
    failed: self.status.applicationState.state in ['FAILED', 'SUBMISSION_FAILED']
    quote: [/status/applicationState/state, /status/applicationState/errorMessage]
