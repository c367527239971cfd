{{- $agent := .Values.agent | default dict }}
{{- if $agent.enabled }}
{{- $qualified := include "desiredconfig.qualifiedName" . }}
{{- $namespaces := $agent.namespaces | default (list "kube-system") -}}
apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ include "desiredconfig.agentName" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "desiredconfig.labels" . | nindent 4 }}
{{- range $namespace := append $namespaces "kube-system" | uniq }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: {{ $qualified }}:agent
  namespace: {{ quote $namespace }}
  labels:
    {{- include "desiredconfig.labels" $ | nindent 4 }}
rules:
  {{- if has $namespace $namespaces }}
  - apiGroups: [""]
    resources: [pods]
    verbs: [get]
  {{- end }}
  {{- if eq $namespace "kube-system" }}
  # The admission policy holds each agent to its own node's part of it.
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames: [desiredconfig-static-pods]
    verbs: [get, list, watch, patch]
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: {{ $qualified }}:agent
  namespace: {{ quote $namespace }}
  labels:
    {{- include "desiredconfig.labels" $ | nindent 4 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: {{ $qualified }}:agent
subjects:
  - kind: ServiceAccount
    name: {{ include "desiredconfig.agentName" $ }}
    namespace: {{ $.Release.Namespace | quote }}
  # Agents that are no pods.
  - kind: Group
    apiGroup: rbac.authorization.k8s.io
    name: desiredconfig:agents
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: {{ $qualified }}:static-pods
  namespace: {{ quote $namespace }}
  labels:
    {{- include "desiredconfig.labels" $ | nindent 4 }}
rules:
  {{- if has $namespace $namespaces }}
  # `create` is for the dry run that validates a changed pod.
  - apiGroups: [""]
    resources: [pods]
    verbs: [get, create]
  {{- end }}
  {{- if eq $namespace "kube-system" }}
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames: [desiredconfig-static-pods]
    verbs: [get, create, patch]
  {{- end }}
---
{{ include "desiredconfig.binding" (dict "root" $ "name" (printf "%s:static-pods" $qualified) "namespace" $namespace "kind" "Role" "role" (printf "%s:static-pods" $qualified)) }}
{{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $qualified }}:static-pods
  labels:
    {{- include "desiredconfig.labels" . | nindent 4 }}
rules:
  - apiGroups: [""]
    resources: [nodes]
    verbs: [list, watch]
---
{{ include "desiredconfig.binding" (dict "root" . "name" (printf "%s:static-pods" $qualified) "namespace" "" "kind" "ClusterRole" "role" (printf "%s:static-pods" $qualified)) }}
{{- end }}
