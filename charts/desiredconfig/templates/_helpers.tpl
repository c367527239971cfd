{{- define "desiredconfig.name" -}}
{{- if contains .Chart.Name .Release.Name -}}
{{ .Release.Name }}
{{- else -}}
{{ printf "%s-%s" .Release.Name .Chart.Name | trunc 63 | trimSuffix "-" }}
{{- end -}}
{{- end }}

{{/* For objects outside the release's namespace, where releases of one name must not collide. */}}
{{- define "desiredconfig.qualifiedName" -}}
{{ include "desiredconfig.name" . }}.{{ .Release.Namespace }}
{{- end }}

{{- define "desiredconfig.selector" -}}
app.kubernetes.io/name: desiredconfig
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- define "desiredconfig.labels" -}}
{{ include "desiredconfig.selector" . }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
{{- end }}

{{- define "desiredconfig.metadata" -}}
name: {{ include "desiredconfig.name" . }}
namespace: {{ .Release.Namespace | quote }}
labels:
  {{- include "desiredconfig.labels" . | nindent 2 }}
{{- end }}

{{- define "desiredconfig.agentName" -}}
{{ include "desiredconfig.name" . | trunc 57 | trimSuffix "-" }}-agent
{{- end }}

{{/* A JSON list. The operator's flags and the admission policy must agree on it. */}}
{{- define "desiredconfig.trustedNamespaces" -}}
{{ .Values.trustedNamespaces | default (list .Release.Namespace) | toJson }}
{{- end }}

{{/* Binds a role to the operator: cluster-wide, or in `namespace`. Takes root, name, namespace, kind and role. */}}
{{- define "desiredconfig.binding" -}}
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ if .namespace }}RoleBinding{{ else }}ClusterRoleBinding{{ end }}
metadata:
  name: {{ .name }}
  {{- with .namespace }}
  namespace: {{ quote . }}
  {{- end }}
  labels:
    {{- include "desiredconfig.labels" .root | nindent 4 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: {{ .kind }}
  name: {{ .role }}
subjects:
  - kind: ServiceAccount
    name: {{ include "desiredconfig.name" .root }}
    namespace: {{ .root.Release.Namespace | quote }}
{{- end }}
