project: Percona operators
groups: [pxc.percona.com, psmdb.percona.com, pgv2.percona.com, ps.percona.com]
rules:
  # Their conditions are a history.
  - target: {kinds: [PerconaXtraDBCluster, PerconaServerMongoDB, PerconaPGCluster, PerconaServerMySQL]}
    ready: self.status.state in ['ready', 'paused']
    failed: self.status.state == 'error'
    quote: [/status/state, /status/message]
