project: Solr Operator
groups: [solr.apache.org]
rules:
  - target: {kinds: [SolrCloud]}
    ready: |
      self.status.readyReplicas >= self.spec.?replicas.orValue(self.status.replicas)
      && self.status.upToDateNodes >= self.status.replicas
    quote: [/status/replicas, /status/readyReplicas, /status/upToDateNodes]
