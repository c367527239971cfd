SolrCloud.solr.apache.org:
  - expect: Ready
    spec: {replicas: 3}
    status: {replicas: 3, readyReplicas: 3, upToDateNodes: 3}
  - expect: Progressing
    spec: {replicas: 3}
    status: {replicas: 3, readyReplicas: 3, upToDateNodes: 1}
