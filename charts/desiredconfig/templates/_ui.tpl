{{- define "desiredconfig.uiName" -}}
{{ include "desiredconfig.name" . | trunc 60 | trimSuffix "-" }}-ui
{{- end }}

{{/* The name differs from the operator's, so that none of the operator's selectors matches these pods. */}}
{{- define "desiredconfig.uiSelector" -}}
app.kubernetes.io/name: desiredconfig-ui
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- define "desiredconfig.uiMetadata" -}}
name: {{ include "desiredconfig.uiName" . }}
namespace: {{ .Release.Namespace | quote }}
labels:
  {{- include "desiredconfig.uiSelector" . | nindent 2 }}
{{- end }}

{{/* A role and its binding to the web view: cluster-wide, or in `namespace`. Takes root, name, namespace and rules. */}}
{{- define "desiredconfig.uiRole" -}}
{{- $kind := ternary "Role" "ClusterRole" (not (empty .namespace)) -}}
{{- $metadata := dict "name" (printf "%s:%s" (include "desiredconfig.qualifiedName" .root) .name) -}}
{{- $_ := set $metadata "labels" (include "desiredconfig.uiSelector" .root | fromYaml) -}}
{{- with .namespace }}{{ $_ := set $metadata "namespace" . }}{{ end -}}
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}
metadata:
  {{- toYaml $metadata | nindent 2 }}
rules:
  {{- toYaml .rules | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}Binding
metadata:
  {{- toYaml $metadata | nindent 2 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: {{ $kind }}
  name: {{ $metadata.name }}
subjects:
  - kind: ServiceAccount
    name: {{ include "desiredconfig.uiName" .root }}
    namespace: {{ .root.Release.Namespace | quote }}
{{- end }}
