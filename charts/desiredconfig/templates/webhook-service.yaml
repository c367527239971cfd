{{- $webhook := .Values.webhook | default dict -}}
{{- if $webhook.secretName -}}
{{- $service := $webhook.service | default dict -}}
apiVersion: v1
kind: Service
metadata:
  name: {{ include "desiredconfig.name" . | trunc 55 | trimSuffix "-" }}-webhook
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "desiredconfig.labels" . | nindent 4 }}
  {{- with $service.annotations }}
  annotations:
    {{- toYaml . | nindent 4 }}
  {{- end }}
spec:
  type: {{ $service.type | default "ClusterIP" }}
  # Any replica may receive a push. It passes it on to the others.
  selector:
    {{- include "desiredconfig.selector" . | nindent 4 }}
  ports:
    - name: http
      port: {{ $service.port | default 80 }}
      targetPort: webhook
{{- end }}
