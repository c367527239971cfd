OpenTelemetryCollector.opentelemetry.io:
  - expect: Ready
    status: {scale: {statusReplicas: 2/2}}
  - expect: Ready
    spec: {mode: sidecar}
  - expect: Progressing
    says: 0/2
    status: {scale: {statusReplicas: 0/2}}
  - expect: Progressing
    says: 0/0
    status: {scale: {statusReplicas: 0/0}}
  - expect: Progressing
    spec: {replicas: 3}
    status: {scale: {statusReplicas: 1/1}}
  - expect: Ready
    spec: {replicas: 0}
    status: {scale: {statusReplicas: 0/0}}
  - expect: Ready
    spec: {mode: daemonset, replicas: 1}
    status: {scale: {statusReplicas: 0/0}}
