{{- if .Values.serviceMonitor.enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  {{- include "desiredconfig.metadata" . | nindent 2 }}
    {{- with .Values.serviceMonitor.labels }}
    {{- toYaml . | nindent 4 }}
    {{- end }}
spec:
  selector:
    matchLabels:
      {{- include "desiredconfig.selector" . | nindent 6 }}
  endpoints:
    - port: metrics
      interval: {{ .Values.serviceMonitor.interval }}
      # Keeps `namespace` the config's, not the operator's, so that alerts reach the team that owns it.
      honorLabels: true
{{- end }}
{{- if .Values.prometheusRule.enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  {{- include "desiredconfig.metadata" . | nindent 2 }}
    {{- with .Values.prometheusRule.labels }}
    {{- toYaml . | nindent 4 }}
    {{- end }}
spec:
  {{- $rules := .Files.Get "files/alerts.yaml" | fromYaml }}
  {{- with (.Values.ui | default dict).publicUrl }}
  {{- /* The web view takes a set's name with a colon. */}}
  {{- $link := print (trimSuffix "/" .) `/configs/{{ $labels.namespace }}/{{ $labels.name | reReplaceAll "/" ":" }}` }}
  {{- range (first $rules.groups).rules }}
  {{- if contains "$labels.name }}" .annotations.summary }}
  {{- $_ := set .annotations "dashboard_url" $link }}
  {{- end }}
  {{- end }}
  {{- end }}
  {{- toYaml $rules | nindent 2 }}
{{- end }}
{{- if .Values.dashboard.enabled }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "desiredconfig.metadata" . | nindent 2 }}
    {{- with .Values.dashboard.labels }}
    {{- toYaml . | nindent 4 }}
    {{- end }}
data:
  desiredconfig.json: |
    {{- .Files.Get "files/dashboard.json" | trim | nindent 4 }}
{{- end }}
