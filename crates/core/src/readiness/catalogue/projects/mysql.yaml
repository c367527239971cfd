project: MySQL Operator
groups: [mysql.oracle.com]
rules:
  - target: {kinds: [InnoDBCluster]}
    ready: self.status.cluster.status == 'ONLINE'
    failed: self.status.cluster.status in ['FAILED', 'INVALID', 'SPLIT_BRAIN', 'NO_QUORUM']
    quote: [/status/cluster/status, /status/cluster/onlineInstances]
