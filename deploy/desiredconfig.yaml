# Generated from charts/desiredconfig by `cargo xtask generate`.
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: desiredconfig
  namespace: "kube-system"
  labels:
    app.kubernetes.io/name: desiredconfig
    app.kubernetes.io/instance: "desiredconfig"
    app.kubernetes.io/version: "0.3.0"
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      app.kubernetes.io/name: desiredconfig
      app.kubernetes.io/instance: "desiredconfig"
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: desiredconfig
  namespace: "kube-system"
  labels:
    app.kubernetes.io/name: desiredconfig
    app.kubernetes.io/instance: "desiredconfig"
    app.kubernetes.io/version: "0.3.0"
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: desiredconfig.kube-system
  labels:
    app.kubernetes.io/name: desiredconfig
    app.kubernetes.io/instance: "desiredconfig"
    app.kubernetes.io/version: "0.3.0"
rules:
  # Not `get`: on a wildcard it includes pods/exec and nodes/proxy, which run commands.
  - apiGroups: ["*"]
    resources: ["*"]
    verbs: [list, watch]
  # Readiness looks at the pods behind a workload.
  - apiGroups: [""]
    resources: [pods]
    verbs: [list, watch]
  - apiGroups: [apps]
    resources: [replicasets, controllerrevisions]
    verbs: [list, watch]
  - apiGroups: [""]
    resources: [namespaces]
    verbs: [get]
  - apiGroups: [storage.k8s.io]
    resources: [storageclasses]
    verbs: [list, watch]
  - apiGroups: [apiextensions.k8s.io]
    resources: [customresourcedefinitions]
    verbs: [get, list, watch]
  - apiGroups: [apiextensions.k8s.io]
    resources: [customresourcedefinitions]
    resourceNames: [desiredconfigs.desiredconfig.dev]
    verbs: [create, patch]
  - apiGroups: [desiredconfig.dev]
    resources: [desiredconfigs]
    verbs: [get, list, watch, patch]
  - apiGroups: [desiredconfig.dev]
    resources: [desiredconfigs/status]
    verbs: [patch]
  - apiGroups: [events.k8s.io]
    resources: [events]
    verbs: [create]
  # Every write to a managed object is made as the config's ServiceAccount.
  - apiGroups: [""]
    resources: [serviceaccounts]
    verbs: [impersonate]
  # Snapshots of revisions. They are read by a `list` for one name, and watched so that a deleted one is stored again.
  - apiGroups: [apps]
    resources: [controllerrevisions]
    verbs: [create, delete]
  - apiGroups: [""]
    resources: [secrets]
    verbs: [create, delete, list, watch]
  # Snapshots never take the last of a quota.
  - apiGroups: [""]
    resources: [resourcequotas]
    verbs: [list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: desiredconfig.kube-system:view-configs
  labels:
    app.kubernetes.io/name: desiredconfig
    app.kubernetes.io/instance: "desiredconfig"
    app.kubernetes.io/version: "0.3.0"
    rbac.authorization.k8s.io/aggregate-to-view: "true"
rules:
  - apiGroups: [desiredconfig.dev]
    resources: [desiredconfigs]
    verbs: [get, list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: desiredconfig.kube-system:edit-configs
  labels:
    app.kubernetes.io/name: desiredconfig
    app.kubernetes.io/instance: "desiredconfig"
    app.kubernetes.io/version: "0.3.0"
    rbac.authorization.k8s.io/aggregate-to-edit: "true"
    rbac.authorization.k8s.io/aggregate-to-admin: "true"
rules:
  # Never desiredconfigs/status: it is the inventory that pruning goes by.
  - apiGroups: [desiredconfig.dev]
    resources: [desiredconfigs]
    verbs: [get, list, watch, create, update, patch, delete, deletecollection]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: desiredconfig.kube-system
  labels:
    app.kubernetes.io/name: desiredconfig
    app.kubernetes.io/instance: "desiredconfig"
    app.kubernetes.io/version: "0.3.0"
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: desiredconfig.kube-system
subjects:
  - kind: ServiceAccount
    name: desiredconfig
    namespace: "kube-system"
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: desiredconfig
  namespace: "kube-system"
  labels:
    app.kubernetes.io/name: desiredconfig
    app.kubernetes.io/instance: "desiredconfig"
    app.kubernetes.io/version: "0.3.0"
rules:
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [desiredconfig]
    verbs: [get, update]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [create]
  - apiGroups: [events.k8s.io]
    resources: [events]
    verbs: [create]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: desiredconfig
  namespace: "kube-system"
  labels:
    app.kubernetes.io/name: desiredconfig
    app.kubernetes.io/instance: "desiredconfig"
    app.kubernetes.io/version: "0.3.0"
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: desiredconfig
subjects:
  - kind: ServiceAccount
    name: desiredconfig
    namespace: "kube-system"
---
apiVersion: v1
kind: Service
metadata:
  name: desiredconfig
  namespace: "kube-system"
  labels:
    app.kubernetes.io/name: desiredconfig
    app.kubernetes.io/instance: "desiredconfig"
    app.kubernetes.io/version: "0.3.0"
spec:
  # Headless: each replica has metrics of its own, so each must be scraped.
  clusterIP: None
  selector:
    app.kubernetes.io/name: desiredconfig
    app.kubernetes.io/instance: "desiredconfig"
  ports:
    - name: metrics
      port: 8080
      targetPort: metrics
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: desiredconfig
  namespace: "kube-system"
  labels:
    app.kubernetes.io/name: desiredconfig
    app.kubernetes.io/instance: "desiredconfig"
    app.kubernetes.io/version: "0.3.0"
spec:
  replicas: 2
  selector:
    matchLabels:
      app.kubernetes.io/name: desiredconfig
      app.kubernetes.io/instance: "desiredconfig"
  template:
    metadata:
      labels:
        app.kubernetes.io/instance: desiredconfig
        app.kubernetes.io/name: desiredconfig
        app.kubernetes.io/version: 0.3.0
    spec:
      serviceAccountName: desiredconfig
      enableServiceLinks: false
      # The user comes from the image, so that a platform which assigns its own can.
      securityContext:
        runAsNonRoot: true
        seccompProfile:
          type: RuntimeDefault
      containers:
        - name: operator
          image: "desiredconfig:0.3.0"
          imagePullPolicy: IfNotPresent
          args:
            - run
            - --leader-elect
            - --lease-name=desiredconfig
            - --log-format=json
            - --log-level=info
            - --trusted-namespace=kube-system
            - --install-crd
          ports:
            - name: metrics
              containerPort: 8080
          livenessProbe:
            httpGet:
              path: /healthz
              port: metrics
            periodSeconds: 10
            timeoutSeconds: 5
          readinessProbe:
            httpGet:
              path: /readyz
              port: metrics
            periodSeconds: 5
            timeoutSeconds: 5
          resources:
            limits:
              memory: 1Gi
            requests:
              cpu: 50m
              memory: 128Mi
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          terminationMessagePolicy: FallbackToLogsOnError
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              app.kubernetes.io/name: desiredconfig
              app.kubernetes.io/instance: "desiredconfig"
      nodeSelector:
        kubernetes.io/os: linux
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: desiredconfig.kube-system
  labels:
    app.kubernetes.io/name: desiredconfig
    app.kubernetes.io/instance: "desiredconfig"
    app.kubernetes.io/version: "0.3.0"
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - apiGroups: [desiredconfig.dev]
        apiVersions: ["*"]
        resources: [desiredconfigs]
        operations: [CREATE, UPDATE]
  matchConditions:
    - name: spec-is-new-or-changed
      # The operator reads the flags that a patch removes from kubectl's annotation, which makes that part of the spec.
      # A rollback chooses the manifests, as an edit does, and so does a request for new generated values.
      # A reconcile whose time is also in prune-requested-at lets objects be deleted.
      expression: >-
        oldObject == null || object.spec != oldObject.spec ||
        [object, oldObject].map(config,
        config.metadata.?annotations[?"desiredconfig.dev/prune-requested-at"].orValue("none") ==
        config.metadata.?annotations[?"desiredconfig.dev/reconcile-requested-at"].orValue("")) == [true, false] ||
        object.metadata.?annotations[?"desiredconfig.dev/prune-requested-at"].orValue("") !=
        oldObject.metadata.?annotations[?"desiredconfig.dev/prune-requested-at"].orValue("") ||
        object.metadata.?annotations[?"desiredconfig.dev/regenerate-requested-at"].orValue("") !=
        oldObject.metadata.?annotations[?"desiredconfig.dev/regenerate-requested-at"].orValue("") ||
        object.metadata.?annotations[?"desiredconfig.dev/rollback"].orValue("") !=
        oldObject.metadata.?annotations[?"desiredconfig.dev/rollback"].orValue("") ||
        ((has(object.spec.patches) || has(object.spec.staticPods)) &&
        object.metadata.?annotations[?"kubectl.kubernetes.io/last-applied-configuration"].orValue("") !=
        oldObject.metadata.?annotations[?"kubectl.kubernetes.io/last-applied-configuration"].orValue(""))
  variables:
    - name: asOperator
      expression: >-
        !has(object.spec.serviceAccountName) &&
        ["kube-system"].exists(trusted, trusted == "*" || trusted == request.namespace)
    - name: accountNamespace
      expression: >-
        variables.asOperator ? "kube-system" : string(request.namespace)
    - name: accountName
      expression: >-
        variables.asOperator ? "desiredconfig" : string(object.spec.?serviceAccountName.orValue("default"))
  validations:
    - expression: >-
        authorizer.group("").resource("serviceaccounts")
        .namespace(variables.accountNamespace).name(variables.accountName).check("impersonate").allowed()
      reason: Forbidden
      messageExpression: >-
        "this config would act as ServiceAccount " + variables.accountNamespace + "/" + variables.accountName +
        ", which you may not impersonate. Set spec.serviceAccountName to one that you may, or ask for a Role in " +
        variables.accountNamespace + " with the verb impersonate on serviceaccounts/" + variables.accountName
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: desiredconfig.kube-system
  labels:
    app.kubernetes.io/name: desiredconfig
    app.kubernetes.io/instance: "desiredconfig"
    app.kubernetes.io/version: "0.3.0"
spec:
  policyName: desiredconfig.kube-system
  validationActions: [Deny]
