apiVersion: desiredconfig.dev/v1
kind: DesiredConfig
metadata:
  name: logging
spec:
  resources:
    - apiVersion: v1
      kind: ConfigMap
      metadata: {name: collector}
      data: {level: info}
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
