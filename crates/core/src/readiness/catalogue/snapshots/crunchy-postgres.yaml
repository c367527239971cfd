PostgresCluster.postgres-operator.crunchydata.com:
  - expect: Ready
    spec: {instances: [{name: a}]}
    status: {instances: [{name: a, replicas: 2, readyReplicas: 2, updatedReplicas: 2}]}
  - expect: Progressing
    spec: {instances: [{name: a}]}
    status: {instances: [{name: a, replicas: 2, readyReplicas: 2, updatedReplicas: 1}]}
  - expect: Progressing
    spec: {instances: [{name: a}]}
    status: {instances: [{name: a, replicas: 1}]}
  - expect: Ready
    spec: {shutdown: true, instances: [{name: a}]}
    status: {instances: [{name: a}]}
