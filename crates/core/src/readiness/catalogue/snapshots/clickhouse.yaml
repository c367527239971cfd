ClickHouseInstallation.clickhouse.altinity.com:
  - expect: Ready
    status: {status: Completed, errors: [from an earlier run]}
  - expect: Progressing
    status: {status: InProgress}
  - expect: Failed
    status: {status: Aborted}
