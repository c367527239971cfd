apiVersion: desiredconfig.dev/v1
kind: DesiredConfigSet
metadata:
  name: logging
spec:
  generators:
    - name: cluster
      clusters: {matchLabels: {fleet: edge}}
  stages:
    - {where: cluster.labels.ring == "canary", soak: 3s}
    - {maxConcurrent: 1}
  template:
    metadata: {name: "logging-${{ cluster.name }}"}
    spec:
      cluster: {secretRef: {name: "${{ cluster.name }}"}}
      progressDeadline: 15s
      resources:
        - apiVersion: apps/v1
          kind: DaemonSet
          metadata: {name: collector}
          spec:
            selector:
              matchLabels: {app: collector}
            template:
              metadata:
                labels: {app: collector}
              spec:
                containers:
                  - name: collector
                    image: example.com/collector:1
