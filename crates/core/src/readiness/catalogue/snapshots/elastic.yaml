Elasticsearch.elasticsearch.k8s.elastic.co:
  - expect: Ready
    status: {phase: Ready, health: green}
  - expect: Progressing
    status: {phase: Ready, health: yellow}
  - expect: Progressing
    status: {phase: ApplyingChanges, health: red}
  - expect: Failed
    says: health=red
    status: {phase: Ready, health: red}
  - expect: Failed
    status: {phase: Invalid, health: unknown}
Kibana.kibana.k8s.elastic.co:
  - expect: Ready
    status: {health: green, availableNodes: 1}
  - expect: Progressing
    status: {health: red}
