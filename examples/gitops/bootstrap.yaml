# The one file that is applied by hand. Whoever can push to the branch is then an admin of the cluster.
# Deleting the config `cluster` leaves each environment's config running, with its ServiceAccount and its permissions.
apiVersion: v1
kind: Namespace
metadata:
  name: gitops
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: bootstrap
  namespace: gitops
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: gitops-bootstrap
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: cluster-admin}
subjects:
  - {kind: ServiceAccount, name: bootstrap, namespace: gitops}
---
apiVersion: desiredconfig.dev/v1
kind: DesiredConfig
metadata:
  name: cluster
  namespace: gitops
spec:
  serviceAccountName: bootstrap
  resourcesFrom:
    - git: {url: https://git.example.com/platform.git, branch: main}
      path: cluster
