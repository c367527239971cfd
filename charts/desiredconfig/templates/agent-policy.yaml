{{- /* Whoever can write an order into this ConfigMap is root on the nodes, so the policy is no separate choice. */ -}}
{{- if (.Values.agent | default dict).enabled }}
{{- $name := printf "%s.agent" (include "desiredconfig.qualifiedName" .) }}
{{- $accounts := printf "system:serviceaccount:%s:" .Release.Namespace -}}
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: {{ $name }}
  labels:
    {{- include "desiredconfig.labels" . | nindent 4 }}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - apiGroups: [""]
        apiVersions: [v1]
        resources: [configmaps]
        operations: [CREATE, UPDATE]
    namespaceSelector:
      matchLabels:
        kubernetes.io/metadata.name: kube-system
  matchConditions:
    - name: is-the-board
      expression: object.metadata.?name.orValue("") == "desiredconfig-static-pods"
    - name: is-not-the-operator
      expression: request.userInfo.username != {{ print $accounts (include "desiredconfig.name" .) | quote }}
  variables:
    # Empty for anyone but an agent. The API server notes the node in the token of a pod.
    - name: node
      expression: >-
        request.userInfo.username == {{ print $accounts (include "desiredconfig.agentName" .) | quote }} ?
        request.userInfo.?extra[?"authentication.kubernetes.io/node-name"].orValue([""])[0] :
        request.userInfo.username.startsWith("desiredconfig:agent:") ? request.userInfo.username.substring(20) : ""
    - name: before
      expression: 'oldObject == null ? {} : oldObject.?data.orValue({})'
    - name: after
      expression: object.?data.orValue({})
    - name: own
      expression: >-
        ["agent." + variables.node] + (variables.before[?"node"].orValue("") == variables.node ? ["report"] : [])
  validations:
    # A write that leaves the data as it is, such as a storage migration's, gives no order.
    - expression: >-
        variables.before.all(key, key in variables.after) && variables.after.all(key,
        (variables.node != "" && key in variables.own) ||
        (key in variables.before && variables.before[key] == variables.after[key]))
      reason: Forbidden
      message: only the operator gives orders for static pods, and an agent answers only for its own node
    - expression: >-
        !has(object.immutable) && !has(object.binaryData) &&
        !has(object.metadata.ownerReferences) && !has(object.metadata.finalizers)
      reason: Forbidden
      message: the operator must be able to go on writing this ConfigMap
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: {{ $name }}
  labels:
    {{- include "desiredconfig.labels" . | nindent 4 }}
spec:
  policyName: {{ $name }}
  validationActions: [Deny]
{{- end }}
