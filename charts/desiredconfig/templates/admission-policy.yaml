{{- if .Values.admissionPolicy.enabled -}}
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: {{ include "desiredconfig.qualifiedName" . }}
  labels:
    {{- include "desiredconfig.labels" . | nindent 4 }}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - apiGroups: [desiredconfig.dev]
        apiVersions: ["*"]
        resources: [desiredconfigs]
        operations: [CREATE, UPDATE]
    {{- with .Values.watchNamespaces }}
    namespaceSelector:
      matchExpressions:
        - key: kubernetes.io/metadata.name
          operator: In
          values: {{ toJson . }}
    {{- end }}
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
        {{ include "desiredconfig.trustedNamespaces" . }}.exists(trusted, trusted == "*" || trusted == request.namespace)
    - name: accountNamespace
      expression: >-
        variables.asOperator ? {{ .Release.Namespace | quote }} : string(request.namespace)
    - name: accountName
      expression: >-
        variables.asOperator ? {{ include "desiredconfig.name" . | quote }} : string(object.spec.?serviceAccountName.orValue("default"))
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
  name: {{ include "desiredconfig.qualifiedName" . }}
  labels:
    {{- include "desiredconfig.labels" . | nindent 4 }}
spec:
  policyName: {{ include "desiredconfig.qualifiedName" . }}
  validationActions: [Deny]
{{- end }}
