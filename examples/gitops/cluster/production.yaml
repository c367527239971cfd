# The namespace, the identity that its config acts as, and that config.
apiVersion: v1
kind: Namespace
metadata:
  name: production
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: deployer
  namespace: production
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: deployer
  namespace: production
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: edit}
subjects:
  - {kind: ServiceAccount, name: deployer, namespace: production}
---
apiVersion: desiredconfig.dev/v1
kind: DesiredConfig
metadata:
  name: web
  namespace: production
spec:
  serviceAccountName: deployer
  resourcesFrom:
    - git: {url: https://git.example.com/platform.git, branch: main}
      path: apps/web/production
  onFailure: RollBack
