# A ConfigMap to edit by hand and a DaemonSet to roll.
# Outside a namespace that the operator trusts, add a serviceAccountName that may manage both.
apiVersion: desiredconfig.dev/v1
kind: DesiredConfig
metadata:
  name: hello
spec:
  resources:
    - apiVersion: v1
      kind: ConfigMap
      metadata:
        name: hello
      data:
        greeting: hello
    - apiVersion: apps/v1
      kind: DaemonSet
      metadata:
        name: hello
      spec:
        selector:
          matchLabels: {app: hello}
        template:
          metadata:
            labels: {app: hello}
          spec:
            containers:
              - name: hello
                image: nginx:1.27
