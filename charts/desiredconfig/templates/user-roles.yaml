# For whoever approves changes. It is part of `admin`, so that a namespace's administrator can bind it, and not of `edit`.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ include "desiredconfig.qualifiedName" . }}:approve-configs
  labels:
    {{- include "desiredconfig.labels" . | nindent 4 }}
    {{- if .Values.rbac.aggregate }}
    rbac.authorization.k8s.io/aggregate-to-admin: "true"
    {{- end }}
rules:
  - apiGroups: [desiredconfig.dev]
    resources: [desiredconfigs, desiredconfigsets]
    verbs: [get, list, watch, patch, approve]
{{- if .Values.rbac.aggregate }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ include "desiredconfig.qualifiedName" . }}:view-configs
  labels:
    {{- include "desiredconfig.labels" . | nindent 4 }}
    rbac.authorization.k8s.io/aggregate-to-view: "true"
rules:
  - apiGroups: [desiredconfig.dev]
    resources: [desiredconfigs, desiredconfigsets]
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
  # Never the status: it is the inventory that pruning goes by.
  - apiGroups: [desiredconfig.dev]
    resources: [desiredconfigs, desiredconfigsets]
    verbs: [get, list, watch, create, update, patch, delete, deletecollection]
{{- end }}
