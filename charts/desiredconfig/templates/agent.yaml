{{- /* An upgrade with --reuse-values brings no defaults for values that the earlier chart lacked. */ -}}
{{- $agent := .Values.agent | default dict }}
{{- if and $agent.enabled (dig "daemonSet" true $agent) }}
{{- /* Not the operator's labels, which its Service and its policies select. */}}
{{- $selector := dict "app.kubernetes.io/name" "desiredconfig-agent" "app.kubernetes.io/instance" .Release.Name -}}
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: {{ include "desiredconfig.agentName" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "desiredconfig.labels" . | nindent 4 }}
spec:
  selector:
    matchLabels:
      {{- toYaml $selector | nindent 6 }}
  template:
    metadata:
      labels:
        {{- toYaml $selector | nindent 8 }}
    spec:
      serviceAccountName: {{ include "desiredconfig.agentName" . }}
      tolerations:
        - operator: Exists
      nodeSelector:
        {{- dig "nodeSelector" (dict "node-role.kubernetes.io/control-plane" "") $agent | toYaml | nindent 8 }}
      {{- with .Values.imagePullSecrets }}
      imagePullSecrets:
        {{- toYaml . | nindent 8 }}
      {{- end }}
      {{- $standby := include "desiredconfig.standbyPod" . | fromYaml | toJson }}
      {{- $args := list "--node=$(NODE)" (print "--standby-pod=" $standby) }}
      {{- $env := list (dict "name" "NODE" "valueFrom" (dict "fieldRef" (dict "fieldPath" "spec.nodeName"))) }}
      {{- include "desiredconfig.agentPod" (dict "root" . "pullPolicy" .Values.image.pullPolicy "args" $args "env" $env) | nindent 6 }}
{{- end }}
