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
    resourceNames: [desiredconfigs.desiredconfig.dev, desiredconfigsets.desiredconfig.dev]
    verbs: [create, patch]
  # The copy of the admission policy that outlasts an uninstall, as the CRD does.
  - apiGroups: [admissionregistration.k8s.io]
    resources: [validatingadmissionpolicies, validatingadmissionpolicybindings]
    resourceNames: [desiredconfig.kube-system]
    verbs: [get]
  - apiGroups: [admissionregistration.k8s.io]
    resources: [validatingadmissionpolicies, validatingadmissionpolicybindings]
    resourceNames: [desiredconfig.kube-system.kept]
    verbs: [get, create, patch]
  - apiGroups: [desiredconfig.dev]
    resources: [desiredconfigs, desiredconfigsets]
    verbs: [get, list, watch, patch]
  - apiGroups: [desiredconfig.dev]
    resources: [desiredconfigs/status, desiredconfigsets/status]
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
# For whoever approves changes. It is part of `admin`, so that a namespace's administrator can bind it, and not of `edit`.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: desiredconfig.kube-system:approve-configs
  labels:
    app.kubernetes.io/name: desiredconfig
    app.kubernetes.io/instance: "desiredconfig"
    app.kubernetes.io/version: "0.3.0"
    rbac.authorization.k8s.io/aggregate-to-admin: "true"
rules:
  - apiGroups: [desiredconfig.dev]
    resources: [desiredconfigs, desiredconfigsets]
    verbs: [get, list, watch, patch, approve]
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
    resources: [desiredconfigs, desiredconfigsets]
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
  # Never the status: it is the inventory that pruning goes by.
  - apiGroups: [desiredconfig.dev]
    resources: [desiredconfigs, desiredconfigsets]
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
  # Besides the leader's Lease there is one for each replica and each other cluster, whose names are not known here.
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [get, list, watch, create, update, patch, delete]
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
            - --keep-admission-policy=desiredconfig.kube-system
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
  annotations:
    helm.sh/resource-policy: keep
    argocd.argoproj.io/sync-options: Delete=false,Prune=false
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - apiGroups: [desiredconfig.dev]
        apiVersions: ["*"]
        resources: [desiredconfigs, desiredconfigsets]
        operations: [CREATE, UPDATE, DELETE]
  variables:
    - name: config
      expression: 'request.operation == "DELETE" ? oldObject : object'
    - name: before
      expression: 'request.operation == "CREATE" ? {} : oldObject.metadata.?annotations.orValue({})'
    - name: after
      expression: 'request.operation == "DELETE" ? {} : object.metadata.?annotations.orValue({})'
    # The operator reads nulls from kubectl's annotation, which makes that part of the spec.
    - name: hasNulls
      expression: >-
        has(object.spec.patches) || has(object.spec.staticPods) || has(object.spec.template) ||
        object.spec.?resourcesFrom.orValue([]).exists(source, source.?helm.?values.hasValue())
    - name: hasRerun
      expression: >-
        [variables.after, variables.before].map(annotations,
        annotations[?"desiredconfig.dev/rerun-requested-at"].orValue("none").split(" ")[0] ==
        annotations[?"desiredconfig.dev/reconcile-requested-at"].orValue(""))
    - name: startsRerun
      expression: >-
        variables.hasRerun[0] && (!variables.hasRerun[1] ||
        variables.after[?"desiredconfig.dev/rerun-requested-at"] != variables.before[?"desiredconfig.dev/rerun-requested-at"])
    # A rollback chooses the manifests, as an edit does, and so does a request for new generated values. A rerun deletes a
    # Job, and `prune` says whether a parent config deletes this one. A reconcile whose time is also in prune-requested-at
    # or rerun-requested-at carries that request out, so an earlier time must not be brought back.
    - name: isEdit
      expression: >-
        request.operation == "CREATE" || (request.operation == "UPDATE" && (object.spec != oldObject.spec ||
        ["rollback", "regenerate-requested-at", "rerun-requested-at", "prune-requested-at", "prune"].exists(name,
        variables.after[?("desiredconfig.dev/" + name)] != variables.before[?("desiredconfig.dev/" + name)]) ||
        [variables.after, variables.before].map(annotations,
        annotations[?"desiredconfig.dev/prune-requested-at"].orValue("none") ==
        annotations[?"desiredconfig.dev/reconcile-requested-at"].orValue("")) == [true, false] ||
        variables.startsRerun ||
        (variables.hasNulls && variables.after[?"kubectl.kubernetes.io/last-applied-configuration"] !=
        variables.before[?"kubectl.kubernetes.io/last-applied-configuration"])))
    # A new owner can get the config collected, and a finalizer that is removed changes what a delete does.
    - name: affectsDeletion
      expression: >-
        request.operation == "DELETE" || (request.operation == "UPDATE" && (
        object.metadata.?ownerReferences.orValue([]).exists(owner, !(owner in oldObject.metadata.?ownerReferences.orValue([]))) ||
        ["desiredconfig.dev/inventory", "orphan"].exists(finalizer,
        finalizer in oldObject.metadata.?finalizers.orValue([]) && !(finalizer in object.metadata.?finalizers.orValue([])))))
    - name: changesRollbackState
      expression: >-
        request.operation == "UPDATE" &&
        variables.after[?"desiredconfig.dev/rollback-state"] != variables.before[?"desiredconfig.dev/rollback-state"]
    # Without --use-service-account-credentials, all of kube-controller-manager's controllers have one name.
    - name: isCollector
      expression: >-
        request.userInfo.username in ["system:serviceaccount:kube-system:generic-garbage-collector",
        "system:serviceaccount:kube-system:namespace-controller", "system:kube-controller-manager", "system:apiserver"]
    - name: isOperatorsUpdate
      expression: request.operation == "UPDATE" && request.userInfo.username == "system:serviceaccount:kube-system:desiredconfig"
    - name: isChecked
      expression: >-
        variables.isEdit ||
        (!variables.isCollector && !variables.isOperatorsUpdate && (variables.affectsDeletion || variables.changesRollbackState))
    - name: asOperator
      expression: >-
        !has(variables.config.spec.serviceAccountName) &&
        ["kube-system"].exists(trusted, trusted == "*" || trusted == request.namespace)
    - name: accountNamespace
      expression: >-
        variables.asOperator ? "kube-system" : string(request.namespace)
    - name: accountName
      expression: >-
        variables.asOperator ? "desiredconfig" : string(variables.config.spec.?serviceAccountName.orValue("default"))
    - name: mayImpersonate
      expression: >-
        authorizer.group("").resource("serviceaccounts")
        .namespace(variables.accountNamespace).name(variables.accountName).check("impersonate").allowed()
    - name: mayApprove
      expression: >-
        authorizer.group("desiredconfig.dev").resource(request.resource.resource)
        .namespace(request.namespace).name(variables.config.metadata.name).check("approve").allowed()
    - name: askForApprove
      expression: >-
        ", which takes the verb approve on " + request.resource.resource + "/" + variables.config.metadata.name + " in " +
        request.namespace + ". Ask an approver, or for a RoleBinding to the ClusterRole desiredconfig.kube-system:approve-configs"
    - name: changedApprovalKeys
      expression: >-
        request.operation == "DELETE" ? [] :
        ["desiredconfig.dev/approved", "desiredconfig.dev/approved-by", "desiredconfig.dev/approved-now"]
        .filter(key, variables.after[?key] != variables.before[?key])
    # Any change to an approval that stays is a new approval, so a name can neither be taken off nor lent to another id.
    # An approved-now with no approval counts too, since it would lie in wait for one.
    - name: approves
      expression: >-
        variables.changedApprovalKeys.exists(key, key in variables.after || "desiredconfig.dev/approved" in variables.after)
    - name: oldWindows
      expression: oldObject.spec.?windows.orValue([])
    - name: newWindows
      expression: object.spec.?windows.orValue([])
    # Schedules can't be compared here, so only a new Deny window, or one Allow window fewer, counts as stricter.
    - name: loosensWindows
      expression: >-
        variables.oldWindows.exists(window, window.kind == "Deny" && !(window in variables.newWindows)) ||
        (variables.oldWindows.exists(window, window.kind == "Allow") && (
        !variables.newWindows.exists(window, window.kind == "Allow") ||
        variables.newWindows.exists(window, window.kind == "Allow" && !(window in variables.oldWindows))))
    - name: loosens
      expression: >-
        request.operation == "UPDATE" && (variables.loosensWindows ||
        !(object.spec.?approval.orValue("Automatic") in {"Automatic": ["Automatic", "Deletions", "Manual"],
        "Deletions": ["Deletions", "Manual"], "Manual": ["Manual"]}[oldObject.spec.?approval.orValue("Automatic")]) ||
        object.spec.?maxDeletions.orValue(3) > oldObject.spec.?maxDeletions.orValue(3))
    - name: isGated
      expression: >-
        request.operation != "CREATE" &&
        (oldObject.spec.?approval.orValue("Automatic") != "Automatic" || size(variables.oldWindows) > 0)
    # A config that is deleted can be made again without its gate.
    - name: removesGate
      expression: >-
        variables.isGated && variables.affectsDeletion && !variables.isCollector && !variables.isOperatorsUpdate
    # A rerun deletes a Job and runs it again, and is no change that could wait.
    - name: rerunsBehindGate
      expression: >-
        request.operation == "UPDATE" && variables.isGated && variables.startsRerun
  validations:
    - expression: '!variables.approves || variables.mayApprove'
      reason: Forbidden
      messageExpression: '"this would approve a change" + variables.askForApprove'
    - expression: >-
        !variables.approves || variables.after[?"desiredconfig.dev/approved-by"].orValue("") == request.userInfo.username
      reason: Forbidden
      messageExpression: >-
        "the annotation desiredconfig.dev/approved-by must be your own name, " + request.userInfo.username +
        ". Use `desiredconfig approve`, or leave out the annotations desiredconfig.dev/approved, approved-by and approved-now"
    - expression: >-
        variables.approves || size(variables.changedApprovalKeys) == 0 || variables.mayImpersonate || variables.mayApprove
      reason: Forbidden
      messageExpression: '"this would withdraw an approval" + variables.askForApprove'
    - expression: '!variables.loosens || variables.mayApprove'
      reason: Forbidden
      messageExpression: '"this would loosen approval, windows or maxDeletions" + variables.askForApprove'
    - expression: '!variables.removesGate || variables.mayApprove'
      reason: Forbidden
      messageExpression: '"this would delete a config that has approval or windows, or change how it is deleted" + variables.askForApprove'
    - expression: '!variables.rerunsBehindGate || variables.mayApprove'
      reason: Forbidden
      messageExpression: '"this would run a Job again in a config that has approval or windows" + variables.askForApprove'
    - expression: '!variables.isChecked || variables.mayImpersonate'
      reason: Forbidden
      messageExpression: >-
        (variables.isEdit ? "this config would act" : "this config acts") + " as ServiceAccount " +
        variables.accountNamespace + "/" + variables.accountName + ", which you may not impersonate. " +
        (variables.isEdit ? "Set spec.serviceAccountName to one that you may, or ask" : "Ask") + " for a Role in " +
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
  annotations:
    helm.sh/resource-policy: keep
    argocd.argoproj.io/sync-options: Delete=false,Prune=false
spec:
  policyName: desiredconfig.kube-system
  validationActions: [Deny]
