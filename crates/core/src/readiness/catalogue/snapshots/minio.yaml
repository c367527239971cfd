Tenant.minio.min.io:
  - expect: Ready
    status: {currentState: Initialized, healthStatus: green}
  - expect: Progressing
    status: {currentState: Initialized, healthStatus: yellow}
  - expect: Progressing
    status: {currentState: Restarting MinIO}
  - expect: Failed
    status: {currentState: Tenant credentials are not set properly}
