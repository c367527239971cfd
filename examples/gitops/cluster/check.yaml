# The account that checks pull requests. It can change nothing, and read no Secret.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: check
  namespace: gitops
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: gitops-check
rules:
  # The configs, and the snapshots of their content.
  - {apiGroups: [desiredconfig.dev], resources: [desiredconfigs], verbs: [get, list]}
  - {apiGroups: [apps], resources: [controllerrevisions], verbs: [get]}
  # What each config's own account may do, now and with the bindings that a pull request adds.
  - {apiGroups: [authorization.k8s.io], resources: [subjectaccessreviews], verbs: [create]}
  - {apiGroups: [rbac.authorization.k8s.io], resources: [roles, clusterroles], verbs: [get]}
  # The kinds that the configs list or read. Add to these when you add a kind.
  - {apiGroups: [rbac.authorization.k8s.io], resources: [rolebindings, clusterrolebindings], verbs: [get]}
  - {apiGroups: [""], resources: [configmaps, namespaces, serviceaccounts, services], verbs: [get]}
  - {apiGroups: [apps], resources: [deployments], verbs: [get]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: gitops-check
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: gitops-check}
subjects:
  - {kind: ServiceAccount, name: check, namespace: gitops}
