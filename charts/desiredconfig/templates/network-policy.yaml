{{- if .Values.networkPolicy.enabled -}}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  {{- include "desiredconfig.metadata" . | nindent 2 }}
spec:
  podSelector:
    matchLabels:
      {{- include "desiredconfig.selector" . | nindent 6 }}
  policyTypes: [Ingress, Egress]
  {{- $peers := dict "metrics" .Values.networkPolicy.metricsFrom "webhook" .Values.networkPolicy.webhookFrom }}
  {{- if or $peers.metrics $peers.webhook }}
  ingress:
    {{- range $port, $from := $peers }}
    {{- with $from }}
    - from:
        {{- toYaml . | nindent 8 }}
      ports:
        - port: {{ $port }}
    {{- end }}
    {{- end }}
  {{- end }}
  egress:
    - ports:
        {{- range .Values.networkPolicy.apiServerPorts }}
        - port: {{ . }}
        {{- end }}
    {{- $ports := list }}
    {{- if (.Values.notifications | default dict).secretName }}
    {{- $ports = concat $ports (.Values.networkPolicy.notificationPorts | default (list 443)) }}
    {{- end }}
    {{- if (.Values.sources | default dict).enabled }}
    {{- $ports = concat $ports (.Values.networkPolicy.sourcePorts | default (list 22 443)) }}
    {{- end }}
    {{- $clusterPorts := .Values.networkPolicy.clusterPorts }}
    {{- if or $clusterPorts (.Values.clusters | default dict).allowedPrefixes }}
    {{- $ports = concat $ports ($clusterPorts | default (list 443 6443)) }}
    {{- end }}
    {{- with $ports }}
    - ports:
        - port: 53
          protocol: UDP
        - port: 53
        {{- range . | toStrings | uniq }}
        - port: {{ . }}
        {{- end }}
    {{- end }}
{{- end }}
