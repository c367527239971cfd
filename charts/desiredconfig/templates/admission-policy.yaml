{{- /* Kept on uninstall, like the CRD: the next installation would carry out configs that were written unchecked. */ -}}
{{- if .Values.admissionPolicy.enabled -}}
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: {{ include "desiredconfig.qualifiedName" . }}
  labels:
    {{- include "desiredconfig.labels" . | nindent 4 }}
  annotations:
    helm.sh/resource-policy: keep
    argocd.argoproj.io/sync-options: Delete=false,Prune=false
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - apiGroups: [desiredconfig.dev]
        apiVersions: ["*"]
        resources: [desiredconfigs]
        operations: [CREATE, UPDATE, DELETE]
    {{- with .Values.watchNamespaces }}
    namespaceSelector:
      matchExpressions:
        - key: kubernetes.io/metadata.name
          operator: In
          values: {{ toJson . }}
    {{- end }}
  {{- $operator := printf "system:serviceaccount:%s:%s" .Release.Namespace (include "desiredconfig.name" .) }}
  variables:
    - name: config
      expression: 'request.operation == "DELETE" ? oldObject : object'
    - name: before
      expression: oldObject.metadata.?annotations.orValue({})
    - name: after
      expression: object.metadata.?annotations.orValue({})
    # The operator reads nulls from kubectl's annotation, which makes that part of the spec.
    - name: hasNulls
      expression: >-
        has(object.spec.patches) || has(object.spec.staticPods) ||
        object.spec.?resourcesFrom.orValue([]).exists(source, source.?helm.?values.hasValue())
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
        [variables.after, variables.before].map(annotations,
        annotations[?"desiredconfig.dev/rerun-requested-at"].orValue("none").split(" ")[0] ==
        annotations[?"desiredconfig.dev/reconcile-requested-at"].orValue("")) == [true, false] ||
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
      expression: request.operation == "UPDATE" && request.userInfo.username == {{ quote $operator }}
    - name: isChecked
      expression: >-
        variables.isEdit ||
        (!variables.isCollector && !variables.isOperatorsUpdate && (variables.affectsDeletion || variables.changesRollbackState))
    - name: asOperator
      expression: >-
        !has(variables.config.spec.serviceAccountName) &&
        {{ include "desiredconfig.trustedNamespaces" . }}.exists(trusted, trusted == "*" || trusted == request.namespace)
    - name: accountNamespace
      expression: >-
        variables.asOperator ? {{ .Release.Namespace | quote }} : string(request.namespace)
    - name: accountName
      expression: >-
        variables.asOperator ? {{ include "desiredconfig.name" . | quote }} : string(variables.config.spec.?serviceAccountName.orValue("default"))
  validations:
    - expression: >-
        !variables.isChecked || authorizer.group("").resource("serviceaccounts")
        .namespace(variables.accountNamespace).name(variables.accountName).check("impersonate").allowed()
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
  name: {{ include "desiredconfig.qualifiedName" . }}
  labels:
    {{- include "desiredconfig.labels" . | nindent 4 }}
  annotations:
    helm.sh/resource-policy: keep
    argocd.argoproj.io/sync-options: Delete=false,Prune=false
spec:
  policyName: {{ include "desiredconfig.qualifiedName" . }}
  validationActions: [Deny]
{{- end }}
