postgresql.acid.zalan.do:
  - expect: Ready
    status: {PostgresClusterStatus: Running}
  - expect: Progressing
    status: {PostgresClusterStatus: Creating}
  - expect: Progressing
    status: {PostgresClusterStatus: SyncFailed}
  - expect: Failed
    status: {PostgresClusterStatus: Invalid}
