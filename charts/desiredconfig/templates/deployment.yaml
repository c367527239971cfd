{{- /* An upgrade with --reuse-values brings no defaults for values that the earlier chart lacked. */ -}}
{{- $notify := .Values.notifications | default dict -}}
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "desiredconfig.metadata" . | nindent 2 }}
spec:
  replicas: {{ .Values.replicas }}
  selector:
    matchLabels:
      {{- include "desiredconfig.selector" . | nindent 6 }}
  template:
    metadata:
      labels:
        {{- merge (include "desiredconfig.labels" . | fromYaml) (.Values.podLabels | default dict) | toYaml | nindent 8 }}
      {{- with .Values.podAnnotations }}
      annotations:
        {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      serviceAccountName: {{ include "desiredconfig.name" . }}
      enableServiceLinks: false
      # The user comes from the image, so that a platform which assigns its own can.
      securityContext:
        runAsNonRoot: true
        seccompProfile:
          type: RuntimeDefault
      containers:
        - name: operator
          image: {{ printf "%s:%s" .Values.image.repository (.Values.image.tag | default .Chart.AppVersion) | quote }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          args:
            - run
            - --leader-elect
            - --lease-name={{ include "desiredconfig.name" . }}
            - --log-format={{ .Values.log.format }}
            - --log-level={{ .Values.log.level }}
            {{- range include "desiredconfig.trustedNamespaces" . | fromJsonArray }}
            - --trusted-namespace={{ . }}
            {{- end }}
            {{- range .Values.watchNamespaces }}
            - --watch-namespace={{ . }}
            {{- end }}
            {{- if .Values.readOnly }}
            - --read-only
            {{- end }}
            {{- if eq .Values.crd.installedBy "operator" }}
            - --install-crd
            {{- end }}
            {{- if $notify.secretName }}
            - --notify-url-file=/etc/notifications/url
            {{- if $notify.caKey }}
            - --notify-ca-file=/etc/notifications/ca.crt
            {{- end }}
            {{- end }}
            {{- range .Values.extraArgs }}
            - {{ quote . }}
            {{- end }}
          ports:
            - name: metrics
              containerPort: 8080
          livenessProbe:
            httpGet:
              path: /healthz
              port: metrics
            periodSeconds: 10
            timeoutSeconds: 5
          readinessProbe:
            httpGet:
              path: /readyz
              port: metrics
            periodSeconds: 5
            timeoutSeconds: 5
          {{- with .Values.resources }}
          resources:
            {{- toYaml . | nindent 12 }}
          {{- end }}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          terminationMessagePolicy: FallbackToLogsOnError
      {{- if $notify.secretName }}
          {{- with $notify.proxyKey }}
          env:
            - name: HTTPS_PROXY
              valueFrom:
                secretKeyRef:
                  name: {{ quote $notify.secretName }}
                  key: {{ quote . }}
          {{- end }}
          # With a subPath, the kubelet would not update the files when the Secret changes.
          volumeMounts:
            - name: notifications
              mountPath: /etc/notifications
              readOnly: true
      volumes:
        - name: notifications
          secret:
            secretName: {{ quote $notify.secretName }}
            items:
              - key: {{ $notify.urlKey | default "url" | quote }}
                path: url
              {{- with $notify.caKey }}
              - key: {{ quote . }}
                path: ca.crt
              {{- end }}
      {{- end }}
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              {{- include "desiredconfig.selector" . | nindent 14 }}
      {{- range $field := list "imagePullSecrets" "nodeSelector" "tolerations" "affinity" }}
      {{- with get $.Values $field }}
      {{ $field }}:
        {{- toYaml . | nindent 8 }}
      {{- end }}
      {{- end }}
      {{- with .Values.priorityClassName }}
      priorityClassName: {{ quote . }}
      {{- end }}
{{- if gt (int .Values.replicas) 1 }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  {{- include "desiredconfig.metadata" . | nindent 2 }}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      {{- include "desiredconfig.selector" . | nindent 6 }}
{{- end }}
