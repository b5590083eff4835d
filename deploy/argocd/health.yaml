# Teaches Argo CD the health of a Subscription. Merge it into Argo CD's settings:
#   kubectl -n argocd patch configmap argocd-cm --patch-file deploy/argocd/health.yaml
data:
  resource.customizations.health.apps.clusternet.io_Subscription: |
    local status = obj.status or {}
    local conditions = {}
    for _, condition in ipairs(status.conditions or {}) do
      conditions[condition.type] = condition
    end

    local function holds(name)
      return conditions[name] ~= nil and conditions[name].status == "True"
    end

    local function verdict(health, condition)
      return { status = health, message = condition.message or condition.reason or "" }
    end

    local ready = conditions.Ready
    if ready == nil or status.observedGeneration ~= obj.metadata.generation then
      return { status = "Progressing", message = "The hub has yet to look at this version." }
    end
    if holds("Ready") then
      return verdict("Healthy", ready)
    end
    if holds("Stalled") then
      return verdict("Degraded", conditions.Stalled)
    end
    -- Only a person ends these waits.
    if obj.spec.paused or ready.reason == "Paused" or ready.reason == "Frozen" or ready.reason == "AwaitingApproval" then
      return verdict("Suspended", ready)
    end
    if conditions.RolledOut ~= nil and conditions.RolledOut.reason == "WaitingForApproval" then
      return verdict("Suspended", conditions.RolledOut)
    end
    return verdict("Progressing", ready)
