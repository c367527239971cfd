image:
  # The Dockerfile's default target, in a registry that the nodes can pull from.
  repository: desiredconfig
  # Defaults to the chart's appVersion. To pin a digest: 0.3.0@sha256:...
  tag: ""
  pullPolicy: IfNotPresent
imagePullSecrets: []

# One leads and runs this cluster, and other clusters are spread over all. More than one also gets a PodDisruptionBudget.
replicas: 2

# Audit only: the operator can neither write managed objects nor impersonate. Configs must be in Observe mode.
readOnly: false

# Confines the operator to these namespaces, with a Role in each and no cluster-wide right. They must exist.
watchNamespaces: []

# Where a config without serviceAccountName acts as the operator itself. Empty means the release's namespace; "*" all.
trustedNamespaces: []

crd:
  # helm: part of the release, upgraded with it and kept on uninstall.
  # operator: applied by the operator when it starts, together with a copy of the admission policy that outlasts it.
  # none: someone else installs it.
  installedBy: helm

rbac:
  # The kinds that the operator may list and watch. Name every kind that configs use.
  watch:
    - apiGroups: ["*"]
      resources: ["*"]
  # ClusterRoles to bind to the operator, for configs that act as it. Without one, such configs can only observe.
  extraClusterRoles: []
  # Adds configs and sets to the built-in view, edit and admin roles, and the verb approve to admin.
  aggregate: true
  # Lets the operator keep revisions, as ControllerRevisions and Secrets. Without it there is nothing to roll back to.
  revisions: true

admissionPolicy:
  # Whoever creates, edits or deletes a config must be allowed to impersonate the identity that it acts as.
  # Whoever approves a change, or loosens `approval` or `windows`, needs the verb approve.
  # Helm never removes the policy, not even when this is turned off later.
  enabled: true

# Git, OCI, URL and chart sources. They add a second container, which has no access to the cluster.
sources:
  enabled: false
  # The URLs that configs outside trusted namespaces may use, such as https://git.example.com/platform/.
  allowedPrefixes: []
  # The Dockerfile's target `renderer`.
  image:
    repository: desiredconfig-renderer
    tag: ""
  # Further flags of `desiredconfig renderer`.
  extraArgs: []
  # Such as HTTPS_PROXY and NO_PROXY.
  env: []
  resources:
    requests:
      cpu: 50m
      memory: 64Mi
    limits:
      memory: 2Gi

# Other clusters, which a config names in spec.cluster.
clusters:
  # The API servers that configs outside trusted namespaces may use, such as https://edge-1.example.com:6443.
  allowedPrefixes: []

# The web view, with a login through an OIDC provider. It acts as whoever has logged in, so RBAC decides what each sees.
ui:
  enabled: false
  # The https:// URL at which browsers reach it. Alerts and notifications link to it.
  publicUrl: ""
  oidc:
    issuer: ""
    clientId: ""
    # A Secret in the release's namespace, with the client secret, and optionally the certificate of the issuer's CA.
    secretName: ""
    secretKey: client-secret
    caKey: ""
    # These four should equal the API server's own settings, so that the same bindings apply.
    usernameClaim: email
    usernamePrefix: ""
    groupsClaim: groups
    groupsPrefix: ""
    # Scopes beside openid.
    scopes: [email, profile]
  # The only names that it may impersonate, with their prefixes. ["*"] allows any, and so makes its token an administrator's.
  impersonate:
    # Required: the people who may log in.
    users: []
    # The groups whose bindings count. A person's other groups are left out.
    groups: []
  service:
    type: ClusterIP
    port: 80
    annotations: {}
  # With networkPolicy.enabled: the peers that may reach it, and the ports of the issuer.
  ingressFrom: []
  issuerPorts: [443]
  resources:
    requests: {cpu: 20m, memory: 64Mi}
    limits: {memory: 512Mi}

# Receives pushes from GitHub, GitLab and Gitea, at POST /push of a second Service. It needs sources.enabled.
webhook:
  # A Secret in the release's namespace, with the secret that the Git server has too. Empty receives nothing.
  secretName: ""
  secretKey: secret
  service:
    type: ClusterIP
    port: 80
    annotations: {}

# The node agent, which writes spec.staticPods. With it, a config that acts as the operator is root on these nodes.
agent:
  enabled: false
  # false leaves out the DaemonSet and keeps the roles, for agents that run as services on their nodes.
  daemonSet: true
  nodeSelector:
    node-role.kubernetes.io/control-plane: ""
  # The two paths on the node: the kubelet's staticPodPath, and where the agent keeps what undoes each change.
  manifests: /etc/kubernetes/manifests
  state: /var/lib/desiredconfig
  # The earlier file is put back if the changed pod is not Ready by then.
  recoverAfter: 5m
  # The namespaces of the static pods. They must exist.
  namespaces: [kube-system]
  resources:
    requests:
      cpu: 10m
      memory: 32Mi
    limits:
      memory: 256Mi

# Posts drift, stalls and rollbacks to a webhook, such as Slack's or Mattermost's.
notifications:
  # A Secret in the release's namespace. Empty posts nothing.
  secretName: ""
  # Its key that holds the URL.
  urlKey: url
  # Its key that holds a private CA's certificate, if the receiver has one.
  caKey: ""
  # Its key that holds the URL of a proxy, if an https:// receiver is behind one. The API server is not reached through it.
  proxyKey: ""
  # Also posts the values of drifted fields and the messages of stalls, for every namespace. A Secret's values stay hidden.
  values: false

networkPolicy:
  enabled: false
  # NetworkPolicy peers that may reach /metrics. Empty admits nobody.
  metricsFrom: []
  # With webhook: the peers that may send pushes, such as the ingress controller's pods.
  webhookFrom: []
  # The ports of the API server's own endpoints.
  apiServerPorts: [443, 6443]
  # With notifications: the ports of the receiver or its proxy. DNS is let out too.
  notificationPorts: [443]
  # With sources: the ports of the remotes or their proxy, and DNS likewise.
  sourcePorts: [22, 443]
  # The ports of other clusters' API servers, and DNS likewise. With clusters.allowedPrefixes, empty means 443 and 6443.
  clusterPorts: []

# These two need the Prometheus Operator's CRDs. `labels` are for its selectors.
serviceMonitor:
  enabled: false
  labels: {}
  interval: 30s
prometheusRule:
  enabled: false
  labels: {}

# The Grafana dashboard, as a ConfigMap for Grafana's sidecar.
dashboard:
  enabled: false
  labels:
    grafana_dashboard: "1"

log:
  format: json
  level: info

# Further flags of `desiredconfig run`, such as --concurrency=32.
extraArgs: []

resources:
  requests:
    cpu: 50m
    memory: 128Mi
  limits:
    memory: 1Gi

podAnnotations: {}
podLabels: {}
priorityClassName: ""
nodeSelector:
  kubernetes.io/os: linux
tolerations: []
affinity: {}
