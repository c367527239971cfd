{{- $name := include "desiredconfig.name" . }}
{{- $qualified := include "desiredconfig.qualifiedName" . -}}
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "desiredconfig.metadata" . | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  {{- include "desiredconfig.metadata" . | nindent 2 }}
rules:
  # Besides the leader's Lease there is one for each replica and each other cluster, whose names are not known here.
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [get, list, watch, create, update, patch, delete]
  - apiGroups: [events.k8s.io]
    resources: [events]
    verbs: [create]
---
{{ include "desiredconfig.binding" (dict "root" . "name" $name "namespace" .Release.Namespace "kind" "Role" "role" $name) }}
{{- /* The same rules once for each watched namespace, or once for the cluster. */}}
{{- range $namespace := .Values.watchNamespaces | default (list "") }}
{{- $kind := ternary "ClusterRole" "Role" (empty $namespace) }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}
metadata:
  name: {{ $qualified }}
  {{- with $namespace }}
  namespace: {{ quote . }}
  {{- end }}
  labels:
    {{- include "desiredconfig.labels" $ | nindent 4 }}
rules:
  # Not `get`: on a wildcard it includes pods/exec and nodes/proxy, which run commands.
  {{- range $.Values.rbac.watch }}
  - apiGroups: {{ toJson .apiGroups }}
    resources: {{ toJson .resources }}
    verbs: [list, watch]
  {{- end }}
  # Readiness looks at the pods behind a workload.
  - apiGroups: [""]
    resources: [pods]
    verbs: [list, watch]
  - apiGroups: [apps]
    resources: [replicasets, controllerrevisions]
    verbs: [list, watch]
  - apiGroups: [""]
    resources: [namespaces]
    verbs: [get]
  {{- if not $namespace }}
  - apiGroups: [storage.k8s.io]
    resources: [storageclasses]
    verbs: [list, watch]
  - apiGroups: [apiextensions.k8s.io]
    resources: [customresourcedefinitions]
    verbs: [get, list, watch]
  {{- end }}
  {{- if eq $.Values.crd.installedBy "operator" }}
  - apiGroups: [apiextensions.k8s.io]
    resources: [customresourcedefinitions]
    resourceNames: [desiredconfigs.desiredconfig.dev, desiredconfigsets.desiredconfig.dev]
    verbs: [create, patch]
  {{- if $.Values.admissionPolicy.enabled }}
  # The copy of the admission policy that outlasts an uninstall, as the CRD does.
  - apiGroups: [admissionregistration.k8s.io]
    resources: [validatingadmissionpolicies, validatingadmissionpolicybindings]
    resourceNames: [{{ $qualified }}]
    verbs: [get]
  - apiGroups: [admissionregistration.k8s.io]
    resources: [validatingadmissionpolicies, validatingadmissionpolicybindings]
    resourceNames: [{{ $qualified }}.kept]
    verbs: [get, create, patch]
  {{- end }}
  {{- end }}
  - apiGroups: [desiredconfig.dev]
    resources: [desiredconfigs, desiredconfigsets]
    verbs: [get, list, watch{{ if not $.Values.readOnly }}, patch{{ end }}]
  - apiGroups: [desiredconfig.dev]
    resources: [desiredconfigs/status, desiredconfigsets/status]
    verbs: [patch]
  - apiGroups: [events.k8s.io]
    resources: [events]
    verbs: [create]
  {{- if $.Values.readOnly }}
  - apiGroups: [authorization.k8s.io]
    resources: [localsubjectaccessreviews{{ if not $namespace }}, subjectaccessreviews{{ end }}]
    verbs: [create]
  {{- else }}
  # Every write to a managed object is made as the config's ServiceAccount.
  - apiGroups: [""]
    resources: [serviceaccounts]
    verbs: [impersonate]
  {{- if dig "revisions" true $.Values.rbac }}
  # Snapshots of revisions. They are read by a `list` for one name, and watched so that a deleted one is stored again.
  - apiGroups: [apps]
    resources: [controllerrevisions]
    verbs: [create, delete]
  - apiGroups: [""]
    resources: [secrets]
    verbs: [create, delete, list, watch]
  # Snapshots never take the last of a quota.
  - apiGroups: [""]
    resources: [resourcequotas]
    verbs: [list, watch]
  {{- end }}
  {{- end }}
---
{{ include "desiredconfig.binding" (dict "root" $ "name" $qualified "namespace" $namespace "kind" $kind "role" $qualified) }}
{{- range $.Values.rbac.extraClusterRoles }}
---
{{ include "desiredconfig.binding" (dict "root" $ "name" (printf "%s:%s" $qualified . | quote) "namespace" $namespace "kind" "ClusterRole" "role" (quote .)) }}
{{- end }}
{{- end }}
{{- if and .Values.watchNamespaces (.Values.clusters | default dict).allowedPrefixes }}
{{- $identify := printf "%s:identify-cluster" $qualified }}
---
# The UID of kube-system tells this cluster from the others.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: {{ $identify }}
  namespace: kube-system
  labels:
    {{- include "desiredconfig.labels" . | nindent 4 }}
rules:
  - apiGroups: [""]
    resources: [namespaces]
    resourceNames: [kube-system]
    verbs: [get]
---
{{ include "desiredconfig.binding" (dict "root" . "name" $identify "namespace" "kube-system" "kind" "Role" "role" $identify) }}
{{- end }}
