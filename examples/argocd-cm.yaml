# Teaches Argo CD the health of a DesiredConfig. Merge it into the argocd-cm that you have:
#   kubectl -n argocd patch configmap argocd-cm --type merge --patch-file argocd-cm.yaml
apiVersion: v1
kind: ConfigMap
metadata:
  name: argocd-cm
data:
  resource.customizations.health.desiredconfig.dev_DesiredConfig: |
    if obj.spec ~= nil and obj.spec.suspend then
      return { status = "Suspended", message = "spec.suspend is set" }
    end
    if obj.status == nil or obj.status.observedGeneration ~= obj.metadata.generation then
      return { status = "Progressing", message = "Waiting for the operator to see this generation" }
    end

    local conditions = {}
    for _, condition in ipairs(obj.status.conditions or {}) do
      conditions[condition.type] = condition
    end
    local ready, stalled = conditions.Ready or {}, conditions.Stalled or {}
    if stalled.status == "True" then
      return { status = "Degraded", message = stalled.message }
    end
    if ready.status == "True" then
      return { status = "Healthy", message = ready.message }
    end
    return { status = "Progressing", message = ready.message }
