Integration.camel.apache.org:
  - expect: Ready
    status: {phase: Running, conditions: [{type: CronJobAvailable, status: 'False'}, {type: Ready, status: 'True'}]}
  - expect: Progressing
    status: {phase: Building Kit}
  - expect: Failed
    status: {phase: Error}
