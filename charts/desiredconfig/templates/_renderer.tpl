{{/* The container that fetches and renders remote sources. It has no token, and shares only its socket. */}}
{{- define "desiredconfig.renderer" -}}
{{- $image := .Values.sources.image | default dict -}}
name: renderer
image: {{ printf "%s:%s" ($image.repository | default "desiredconfig-renderer") ($image.tag | default .Chart.AppVersion) | quote }}
imagePullPolicy: {{ .Values.image.pullPolicy }}
args:
  - renderer
  - --socket=/run/renderer/socket
  - --cache=/tmp/cache
  {{- range .Values.sources.extraArgs }}
  - {{ quote . }}
  {{- end }}
{{- with .Values.sources.env }}
env:
  {{- toYaml . | nindent 2 }}
{{- end }}
{{- with .Values.sources.resources }}
resources:
  {{- toYaml . | nindent 2 }}
{{- end }}
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities:
    drop: [ALL]
terminationMessagePolicy: FallbackToLogsOnError
volumeMounts:
  - {name: renderer-socket, mountPath: /run/renderer}
  - {name: renderer-work, mountPath: /tmp}
{{- end }}

{{/* `token` is what Kubernetes would otherwise mount into every container. */}}
{{- define "desiredconfig.rendererVolumes" -}}
- name: token
  projected:
    sources:
      - serviceAccountToken: {path: token, expirationSeconds: 3600}
      - configMap:
          name: kube-root-ca.crt
          items: [{key: ca.crt, path: ca.crt}]
      - downwardAPI:
          items: [{path: namespace, fieldRef: {fieldPath: metadata.namespace}}]
- name: renderer-socket
  emptyDir: {}
- name: renderer-work
  emptyDir: {}
{{- end }}
