{{- if .Values.rbac.aggregate -}}
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ include "desiredconfig.qualifiedName" . }}:view-configs
  labels:
    {{- include "desiredconfig.labels" . | nindent 4 }}
    rbac.authorization.k8s.io/aggregate-to-view: "true"
rules:
  - apiGroups: [desiredconfig.dev]
    resources: [desiredconfigs]
    verbs: [get, list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ include "desiredconfig.qualifiedName" . }}:edit-configs
  labels:
    {{- include "desiredconfig.labels" . | nindent 4 }}
    rbac.authorization.k8s.io/aggregate-to-edit: "true"
    rbac.authorization.k8s.io/aggregate-to-admin: "true"
rules:
  # Never desiredconfigs/status: it is the inventory that pruning goes by.
  - apiGroups: [desiredconfig.dev]
    resources: [desiredconfigs]
    verbs: [get, list, watch, create, update, patch, delete, deletecollection]
{{- end }}
