project: Gloo Edge
groups: [gloo.solo.io, gateway.solo.io, enterprise.gloo.solo.io]
rules:
  # The state is a name or its number: 0 Pending, 1 Accepted, 2 Rejected, 3 Warning. Newer releases report once for
  # each installation's namespace. A warning is often a reference to what comes next. Not every resource gets a
  # status.
  - ready: |
      !has(self.status)
      || (has(self.status.statuses) ? self.status.statuses.all(n, self.status.statuses[n].state in ['Accepted', 1])
        : self.status.state in ['Accepted', 1])
    failed: |
      self.status.state in ['Rejected', 2]
      || self.status.statuses.exists(n, self.status.statuses[n].state in ['Rejected', 2])
    quote: [/status/state, /status/reason]
