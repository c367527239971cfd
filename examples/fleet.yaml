# A node agent on every cluster whose Secret has the label fleet=edge: the canaries first, then a quarter at a time.
# docs/guides/sets.md explains it, and docs/guides/clusters.md how a cluster gets its Secret.
apiVersion: v1
kind: ServiceAccount
metadata: {name: agents}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: agents}
rules:
  # The set lists the clusters, and each of its configs reads one kubeconfig.
  - apiGroups: [""]
    resources: [secrets]
    verbs: [get, list]
  - apiGroups: [desiredconfig.dev]
    resources: [desiredconfigs]
    verbs: [get, create, patch, delete]
  # The admission policy asks this of whoever writes a config that acts as this account.
  - apiGroups: [""]
    resources: [serviceaccounts]
    resourceNames: [agents]
    verbs: [impersonate]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: agents}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: agents}
subjects: [{kind: ServiceAccount, name: agents}]
---
apiVersion: desiredconfig.dev/v1
kind: DesiredConfigSet
metadata: {name: agents}
spec:
  serviceAccountName: agents
  generators:
    - name: cluster
      clusters: {matchLabels: {fleet: edge}}
  stages:
    - {where: 'cluster.labels.?ring.orValue("") == "canary"', soak: 10m}
    - {maxConcurrent: 25%}
  template:
    metadata: {name: "agent-${{ cluster.name }}"}
    spec:
      serviceAccountName: agents
      cluster: {secretRef: {name: "${{ cluster.name }}"}}
      targetNamespace: kube-system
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
                    args: ["--cluster=${{ cluster.name }}"]
