# Owns two flags of a Deployment that an installer owns, and leaves the rest of it alone.
# Deleting the config takes them off again: a flag that it added goes, one that it changed gets its old value.
apiVersion: desiredconfig.dev/v1
kind: DesiredConfig
metadata:
  name: metrics-server-flags
spec:
  patches:
    - target:
        apiVersion: apps/v1
        kind: Deployment
        namespace: kube-system
        name: metrics-server
      options:
        container: metrics-server
        set:
          metric-resolution: 30s
          kubelet-request-timeout: 20s
