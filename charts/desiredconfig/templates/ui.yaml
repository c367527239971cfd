{{- /* An upgrade with --reuse-values brings no defaults for values that the earlier chart lacked. */ -}}
{{- $ui := .Values.ui | default dict -}}
{{- if $ui.enabled -}}
{{- $oidc := $ui.oidc | default dict -}}
{{- $service := $ui.service | default dict -}}
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "desiredconfig.uiMetadata" . | nindent 2 }}
spec:
  # Sessions are in memory, so a second replica would not know them.
  replicas: 1
  selector:
    matchLabels:
      {{- include "desiredconfig.uiSelector" . | nindent 6 }}
  template:
    metadata:
      labels:
        {{- merge (include "desiredconfig.uiSelector" . | fromYaml) (.Values.podLabels | default dict) | toYaml | nindent 8 }}
      {{- with .Values.podAnnotations }}
      annotations:
        {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      serviceAccountName: {{ include "desiredconfig.uiName" . }}
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        seccompProfile:
          type: RuntimeDefault
      containers:
        - name: ui
          image: {{ printf "%s:%s" .Values.image.repository (.Values.image.tag | default .Chart.AppVersion) | quote }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          args:
            - ui
            - --listen=0.0.0.0:8080
            - --log-format={{ .Values.log.format }}
            - {{ required "ui.enabled needs ui.publicUrl" $ui.publicUrl | printf "--public-url=%s" | quote }}
            - {{ required "ui.enabled needs ui.oidc.issuer" $oidc.issuer | printf "--oidc-issuer=%s" | quote }}
            - {{ required "ui.enabled needs ui.oidc.clientId" $oidc.clientId | printf "--oidc-client-id=%s" | quote }}
            - --oidc-client-secret-file=/etc/oidc/client-secret
            {{- if $oidc.caKey }}
            - --oidc-ca-file=/etc/oidc/ca.crt
            {{- end }}
            {{- $claims := dict "username-claim" $oidc.usernameClaim "username-prefix" $oidc.usernamePrefix "groups-claim" $oidc.groupsClaim "groups-prefix" $oidc.groupsPrefix }}
            {{- range $flag, $value := $claims }}
            {{- with $value }}
            - {{ printf "--oidc-%s=%s" $flag . | quote }}
            {{- end }}
            {{- end }}
            {{- range $oidc.scopes }}
            - {{ printf "--oidc-scope=%s" . | quote }}
            {{- end }}
            {{- range .Values.watchNamespaces }}
            - --watch-namespace={{ . }}
            {{- end }}
          ports:
            - name: http
              containerPort: 8080
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            timeoutSeconds: 5
          readinessProbe:
            httpGet: {path: /healthz, port: http}
            timeoutSeconds: 5
          {{- with $ui.resources }}
          resources:
            {{- toYaml . | nindent 12 }}
          {{- end }}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          terminationMessagePolicy: FallbackToLogsOnError
          volumeMounts:
            - {name: oidc, mountPath: /etc/oidc, readOnly: true}
      volumes:
        - name: oidc
          secret:
            secretName: {{ required "ui.enabled needs ui.oidc.secretName" $oidc.secretName | quote }}
            items:
              - key: {{ $oidc.secretKey | default "client-secret" | quote }}
                path: client-secret
              {{- with $oidc.caKey }}
              - key: {{ quote . }}
                path: ca.crt
              {{- end }}
      {{- range $field := list "imagePullSecrets" "nodeSelector" "tolerations" }}
      {{- with get $.Values $field }}
      {{ $field }}:
        {{- toYaml . | nindent 8 }}
      {{- end }}
      {{- end }}
---
apiVersion: v1
kind: Service
metadata:
  {{- include "desiredconfig.uiMetadata" . | nindent 2 }}
  {{- with $service.annotations }}
  annotations:
    {{- toYaml . | nindent 4 }}
  {{- end }}
spec:
  type: {{ $service.type | default "ClusterIP" }}
  selector:
    {{- include "desiredconfig.uiSelector" . | nindent 4 }}
  ports:
    - name: http
      port: {{ $service.port | default 80 }}
      targetPort: http
{{- if .Values.networkPolicy.enabled }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  {{- include "desiredconfig.uiMetadata" . | nindent 2 }}
spec:
  podSelector:
    matchLabels:
      {{- include "desiredconfig.uiSelector" . | nindent 6 }}
  policyTypes: [Ingress, Egress]
  ingress:
    - from:
        {{- required "with networkPolicy.enabled, ui.ingressFrom must name who may reach the web view" ($ui.ingressFrom | default nil) | toYaml | nindent 8 }}
      ports:
        - port: http
  egress:
    - ports:
        - port: 53
          protocol: UDP
        {{- range concat (list 53) .Values.networkPolicy.apiServerPorts ($ui.issuerPorts | default (list 443)) | toStrings | uniq }}
        - port: {{ . }}
        {{- end }}
{{- end }}
{{- end }}
