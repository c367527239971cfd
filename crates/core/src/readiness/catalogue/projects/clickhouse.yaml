project: Altinity ClickHouse Operator
groups: [clickhouse.altinity.com, clickhouse-keeper.altinity.com]
rules:
  - target: {kinds: [ClickHouseInstallation, ClickHouseKeeperInstallation]}
    ready: self.status.status == 'Completed'
    failed: self.status.status in ['Aborted', 'Failed']
    quote: [/status/status, /status/error]
