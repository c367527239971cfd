{{- $ui := .Values.ui | default dict -}}
{{- if $ui.enabled -}}
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "desiredconfig.uiMetadata" . | nindent 2 }}
{{- /* The list comes from the server's own watch. Every other request is made as the user. */}}
{{- $watch := dict "apiGroups" (list "desiredconfig.dev") "resources" (list "desiredconfigs" "desiredconfigsets") "verbs" (list "list" "watch") }}
{{- range .Values.watchNamespaces | default (list "") }}
---
{{ include "desiredconfig.uiRole" (dict "root" $ "name" "ui-watch" "namespace" . "rules" (list $watch)) }}
{{- end }}
{{- $impersonate := $ui.impersonate | default dict }}
{{- if not $impersonate.users }}
{{- fail "ui.enabled needs ui.impersonate.users: the people who may log in. [\"*\"] allows anybody, and makes the web view's token as good as a cluster administrator's" }}
{{- end }}
{{- $rules := list }}
{{- range $resource := list "users" "groups" }}
{{- /* A rule without resourceNames allows every name, so an empty list must give no rule. */}}
{{- with get $impersonate $resource }}
{{- $rule := dict "apiGroups" (list "") "resources" (list $resource) "verbs" (list "impersonate") }}
{{- if not (has "*" .) }}
{{- $_ := set $rule "resourceNames" . }}
{{- end }}
{{- range . }}
{{- if or (hasPrefix "system:" .) (and (contains "*" .) (ne . "*")) }}
{{- fail (printf "ui.impersonate.%s cannot have %q: no login gets a name that begins with system:, and RBAC knows no patterns" $resource .) }}
{{- end }}
{{- end }}
{{- $rules = append $rules $rule }}
{{- end }}
{{- end }}
---
{{ include "desiredconfig.uiRole" (dict "root" . "name" "ui-impersonate" "namespace" "" "rules" $rules) }}
{{- end }}
