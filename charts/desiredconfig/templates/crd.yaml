{{- /*
A template, because Helm never upgrades what is in crds/. Kept on uninstall, because deleting a CRD would delete every
config and then wait for ever on their finalizers.
*/}}
{{- if eq .Values.crd.installedBy "helm" }}
{{- range .Files.Get "files/crd.yaml" | splitList "\n---\n" }}
{{- $crd := fromYaml . }}
{{- $_ := set $crd.metadata "annotations" (dict "helm.sh/resource-policy" "keep" "argocd.argoproj.io/sync-options" "Delete=false,Prune=false") }}
{{- $_ := set $crd.metadata "labels" (include "desiredconfig.labels" $ | fromYaml) }}
---
{{ toYaml $crd }}
{{- end }}
{{- end }}
