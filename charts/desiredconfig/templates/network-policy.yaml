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
  {{- with .Values.networkPolicy.metricsFrom }}
  ingress:
    - from:
        {{- toYaml . | nindent 8 }}
      ports:
        - port: metrics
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
