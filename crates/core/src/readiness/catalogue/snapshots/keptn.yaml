KeptnTask.lifecycle.keptn.sh:
  - expect: Ready
    status: {status: Succeeded}
  - expect: Progressing
    status: {status: Pending}
KeptnEvaluation.lifecycle.keptn.sh:
  - expect: Failed
    status: {overallStatus: Failed}
Analysis.metrics.keptn.sh:
  - expect: Ready
    status: {state: Completed, pass: true}
  - expect: Failed
    status: {state: Completed}
KeptnMetric.metrics.keptn.sh:
  - expect: Ready
    status: {value: '7'}
  - expect: Progressing
    says: no data
    status: {value: '', errMsg: no data}
