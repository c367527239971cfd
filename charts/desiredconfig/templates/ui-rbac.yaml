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
{{- $rules := list }}
{{- range $resource := list "users" "groups" }}
{{- $rule := dict "apiGroups" (list "") "resources" (list $resource) "verbs" (list "impersonate") }}
{{- with get ($ui.impersonate | default dict) $resource }}
{{- $_ := set $rule "resourceNames" . }}
{{- end }}
{{- $rules = append $rules $rule }}
{{- end }}
---
{{ include "desiredconfig.uiRole" (dict "root" . "name" "ui-impersonate" "namespace" "" "rules" $rules) }}
{{- end }}
