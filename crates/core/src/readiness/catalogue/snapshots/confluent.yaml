Kafka.platform.confluent.io:
  - expect: Ready
    status: {phase: RUNNING}
  - expect: Progressing
    status: {phase: PROVISIONING}
Connector.platform.confluent.io:
  - expect: Ready
    status: {state: CREATED, connectorState: RUNNING}
  - expect: Failed
    says: 1/3
    status: {state: CREATED, connectorState: RUNNING, failedTasksCount: 2, tasksReady: 1/3}
