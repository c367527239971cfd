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
      enableServiceLinks: false
      # It must still be there when a change has gone wrong.
      priorityClassName: system-node-critical
      tolerations:
        - operator: Exists
      nodeSelector:
        {{- dig "nodeSelector" (dict "node-role.kubernetes.io/control-plane" "") $agent | toYaml | nindent 8 }}
      {{- with .Values.imagePullSecrets }}
      imagePullSecrets:
        {{- toYaml . | nindent 8 }}
      {{- end }}
      securityContext:
        runAsUser: 0
        runAsGroup: 0
        seccompProfile:
          type: RuntimeDefault
      containers:
        - name: agent
          image: {{ printf "%s:%s" .Values.image.repository (.Values.image.tag | default .Chart.AppVersion) | quote }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          args:
            - agent
            - --node=$(NODE)
            - --manifests=/manifests
            - --state=/state
            - --recover-after={{ $agent.recoverAfter | default "5m" }}
            - --log-format={{ .Values.log.format }}
            - --log-level={{ .Values.log.level }}
          env:
            - name: NODE
              valueFrom:
                fieldRef:
                  fieldPath: spec.nodeName
          {{- with $agent.resources }}
          resources:
            {{- toYaml . | nindent 12 }}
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
