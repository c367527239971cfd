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
    {{- if (.Values.notifications | default dict).secretName }}
    - ports:
        - port: 53
          protocol: UDP
        - port: 53
        {{- range .Values.networkPolicy.notificationPorts | default (list 443) }}
        - port: {{ . }}
        {{- end }}
    {{- end }}
{{- end }}
