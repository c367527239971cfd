{{/* What the agent's pod and its standby have in common. Takes root, pullPolicy, args and env. */}}
{{- define "desiredconfig.agentPod" -}}
{{- $values := .root.Values }}
{{- $agent := $values.agent -}}
enableServiceLinks: false
# It must still be there when a change has gone wrong.
priorityClassName: system-node-critical
securityContext:
  runAsUser: 0
  runAsGroup: 0
  seccompProfile:
    type: RuntimeDefault
containers:
  - name: agent
    image: {{ printf "%s:%s" $values.image.repository ($values.image.tag | default .root.Chart.AppVersion) | quote }}
    imagePullPolicy: {{ .pullPolicy }}
    args:
      - agent
      - --manifests=/manifests
      - --state=/state
      - --recover-after={{ $agent.recoverAfter | default "5m" }}
      - --log-format={{ $values.log.format }}
      - --log-level={{ $values.log.level }}
      {{- toYaml .args | nindent 6 }}
    {{- with .env }}
    env:
      {{- toYaml . | nindent 6 }}
    {{- end }}
    {{- with $agent.resources }}
    resources:
      {{- toYaml . | nindent 6 }}
    {{- end }}
    securityContext:
      allowPrivilegeEscalation: false
      readOnlyRootFilesystem: true
      capabilities:
        drop: [ALL]
        # For a file that is not root's: to replace it, and to keep its owner.
        add: [CHOWN, DAC_OVERRIDE]
    terminationMessagePolicy: FallbackToLogsOnError
    volumeMounts:
      - name: manifests
        mountPath: /manifests
      - name: state
        mountPath: /state
volumes:
  - name: manifests
    hostPath:
      path: {{ $agent.manifests | default "/etc/kubernetes/manifests" | quote }}
      type: Directory
  - name: state
    hostPath:
      path: {{ $agent.state | default "/var/lib/desiredconfig" | quote }}
      type: DirectoryOrCreate
{{- end }}

{{/*
The static pod that restores a file after a reboot with no API server. No network plugin runs then, so it is on the host's
network, which it does not use. It has no pull secret, and runs the image that the agent has brought to the node.
*/}}
{{- define "desiredconfig.standbyPod" -}}
apiVersion: v1
kind: Pod
metadata:
  name: desiredconfig-standby
  namespace: kube-system
spec:
  hostNetwork: true
  priority: 2000001000
  {{- include "desiredconfig.agentPod" (dict "root" . "pullPolicy" "IfNotPresent" "args" (list "--standby")) | nindent 2 }}
{{- end }}
