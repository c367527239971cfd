{{- if and .Values.readOnly .Values.rbac.extraClusterRoles }}
{{- fail "readOnly gives the operator no further rights: unset rbac.extraClusterRoles" }}
{{- end }}
{{- if and (eq .Values.crd.installedBy "operator") (or .Values.readOnly .Values.watchNamespaces) }}
{{- fail "crd.installedBy=operator needs a cluster-wide right to write, which readOnly and watchNamespaces rule out: use helm or none" }}
{{- end }}
{{- range .Values.extraArgs }}
{{- if regexMatch "^--(trusted-namespace|watch-namespace|read-only|install-crd)(=|$)" . }}
{{- fail (printf "extraArgs: %s must agree with the roles and the admission policy: use trustedNamespaces, watchNamespaces, readOnly or crd.installedBy" .) }}
{{- end }}
{{- end }}
{{- if and (.Values.agent | default dict).enabled (or .Values.readOnly .Values.watchNamespaces) }}
{{- fail "agent.enabled makes the operator root on nodes, which readOnly and watchNamespaces rule out" }}
{{- end }}
{{- range .Values.extraArgs }}
{{- if hasPrefix "--webhook-" . }}
{{- fail (printf "extraArgs: %s must agree with the roles and the Service: use webhook.secretName" .) }}
{{- end }}
{{- end }}
{{- if (.Values.webhook | default dict).secretName }}
{{- if not (.Values.sources | default dict).enabled }}
{{- fail "webhook.secretName has Git sources polled sooner, and they are off: set sources.enabled=true" }}
{{- end }}
{{- if and .Values.networkPolicy.enabled (not .Values.networkPolicy.webhookFrom) }}
{{- fail "the NetworkPolicy would admit no push: name their sender, such as the ingress controller, in networkPolicy.webhookFrom" }}
{{- end }}
{{- else if .Values.networkPolicy.webhookFrom }}
{{- fail "networkPolicy.webhookFrom has no effect without webhook.secretName" }}
{{- end }}
