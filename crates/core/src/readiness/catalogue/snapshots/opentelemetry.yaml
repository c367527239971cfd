OpenTelemetryCollector.opentelemetry.io:
  - expect: Ready
    status: {scale: {statusReplicas: 2/2}}
  - expect: Ready
    spec: {mode: sidecar}
  - expect: Progressing
    says: 0/2
    status: {scale: {statusReplicas: 0/2}}
