project: Elastic Cloud on Kubernetes
groups: ['*.k8s.elastic.co']
rules:
  # Yellow means replicas without a node. Health is red for a while when a cluster starts or restarts.
  - target: {kinds: [Elasticsearch]}
    ready: self.status.health == 'green' && self.status.phase == 'Ready'
    failed: self.status.phase in ['Invalid', 'Stalled'] || self.status.phase == 'Ready' && self.status.health == 'red'
    quote: [/status/phase, /status/health, /status/availableNodes]
  # These are red until their first pod is ready.
  - target: {kinds: [Kibana, ApmServer, EnterpriseSearch, ElasticMapsServer, Beat, Agent, Logstash]}
    ready: self.status.health == 'green'
    quote: [/status/health, /status/availableNodes]
