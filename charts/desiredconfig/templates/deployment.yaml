{{- /* An upgrade with --reuse-values brings no defaults for values that the earlier chart lacked. */ -}}
{{- $notify := .Values.notifications | default dict -}}
{{- $sources := .Values.sources | default dict -}}
{{- $webhook := .Values.webhook | default dict -}}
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
      {{- if $sources.enabled }}
      automountServiceAccountToken: false
      {{- end }}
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
            {{- if .Values.admissionPolicy.enabled }}
            - --keep-admission-policy={{ include "desiredconfig.qualifiedName" . }}
            {{- end }}
            {{- end }}
            {{- if $notify.secretName }}
            - --notify-url-file=/etc/notifications/url
            {{- if $notify.values }}
            - --notify-values
            {{- end }}
            {{- if $notify.caKey }}
            - --notify-ca-file=/etc/notifications/ca.crt
            {{- end }}
            {{- end }}
            {{- if $sources.enabled }}
            - --renderer-socket=/run/renderer/socket
            {{- range $sources.allowedPrefixes }}
            - {{ printf "--allow-source=%s" . | quote }}
            {{- end }}
            {{- end }}
            {{- range (.Values.clusters | default dict).allowedPrefixes }}
            - {{ printf "--allow-cluster=%s" . | quote }}
            {{- end }}
            {{- with (.Values.ui | default dict).publicUrl }}
            - {{ printf "--ui-url=%s" . | quote }}
            {{- end }}
            {{- if $webhook.secretName }}
            - --webhook-secret-file=/etc/webhook/secret
            {{- end }}
            {{- range .Values.extraArgs }}
            - {{ quote . }}
            {{- end }}
          ports:
            - name: metrics
              containerPort: 8080
            {{- if $webhook.secretName }}
            - name: webhook
              containerPort: 8081
            {{- end }}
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
      {{- if or $notify.secretName $sources.enabled }}
          {{- with and $notify.secretName $notify.proxyKey }}
          env:
            - name: HTTPS_PROXY
              valueFrom:
                secretKeyRef:
                  name: {{ quote $notify.secretName }}
                  key: {{ quote . }}
            # The proxy is for the webhook, and not for the API server. The kubelet knows this variable even with
            # enableServiceLinks off.
            - name: NO_PROXY
              value: $(KUBERNETES_SERVICE_HOST)
          {{- end }}
          volumeMounts:
            {{- if $notify.secretName }}
            # With a subPath, the kubelet would not update the files when the Secret changes.
            - name: notifications
              mountPath: /etc/notifications
              readOnly: true
            {{- end }}
            {{- if $webhook.secretName }}
            - {name: webhook, mountPath: /etc/webhook, readOnly: true}
            {{- end }}
        {{- if $sources.enabled }}
            - {name: token, mountPath: /var/run/secrets/kubernetes.io/serviceaccount, readOnly: true}
            - {name: renderer-socket, mountPath: /run/renderer}
        - {{ include "desiredconfig.renderer" . | indent 10 | trim }}
        {{- end }}
      volumes:
        {{- if $sources.enabled }}
        {{- include "desiredconfig.rendererVolumes" . | nindent 8 }}
        {{- end }}
        {{- if $webhook.secretName }}
        - name: webhook
          secret:
            secretName: {{ quote $webhook.secretName }}
            items:
              - key: {{ $webhook.secretKey | default "secret" | quote }}
                path: secret
        {{- end }}
        {{- if $notify.secretName }}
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
