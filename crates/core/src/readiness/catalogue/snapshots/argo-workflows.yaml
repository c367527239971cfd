Workflow.argoproj.io:
  - expect: Progressing
  - expect: Progressing
    says: progress=1/3
    status: {phase: Running, progress: 1/3}
  - expect: Ready
    status: {phase: Succeeded, nodes: {retried: {phase: Failed}}}
  - expect: Failed
    status: {phase: Error, message: no such template}
CronWorkflow.argoproj.io:
  - expect: Ready
    status: {active: []}
  - expect: Failed
    status: {conditions: [{type: SpecError, status: 'True', message: the schedule is malformed}]}
