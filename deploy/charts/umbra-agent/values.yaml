# `kubectl umbra token create --join` prints the URL, the hash and the token.
hub:
  url: ''
  # One of these: the hash of the hub's authority, or a Secret that has the authority under the key `ca.crt`.
  caHash: ''
  caSecret: ''
# The cluster's name on the hub.
name: ''
# Needed only to join. Or name a Secret that has it under the key `token`.
token: ''
existingSecret: ''

# Narrows the agent to these namespaces, which must exist. Without any it administers the whole cluster.
namespaces: []
# Whom a narrowed agent may act as, by their names on the hub. The proxy works only for a listed user, all of whose
# groups are listed too. The right to impersonate anybody would undo the narrowing.
impersonate:
  users: []
  groups: []
# Whether to apply the RBAC that the hub sends for its Grants: accept or refuse.
hubRbac: accept

httpsProxy: ''
noProxy: ''
# For an agent that must run before the pod network does.
hostNetwork: false
# Serves /livez, /readyz and /metrics, in plain HTTP.
port: 8080

image:
  # Build it from the Dockerfile, and push it where your nodes can pull it.
  repository: localhost/umbra-fleet
  # The default is the chart's appVersion. A digest wins over a tag.
  tag: ''
  digest: ''
  pullPolicy: IfNotPresent
imagePullSecrets: []

logLevel: info
resources:
  requests:
    cpu: 50m
    memory: 128Mi
# On OpenShift, the IDs that are 65532 are left out, and it picks them.
podSecurityContext:
  runAsNonRoot: true
  runAsUser: 65532
  runAsGroup: 65532
  fsGroup: 65532
  fsGroupChangePolicy: OnRootMismatch
  seccompProfile:
    type: RuntimeDefault
securityContext:
  readOnlyRootFilesystem: true
  allowPrivilegeEscalation: false
  capabilities:
    drop: [ALL]

extraArgs: []
extraEnv: []
extraVolumes: []
extraVolumeMounts: []
podAnnotations: {}
podLabels: {}
priorityClassName: ''
nodeSelector: {}
tolerations: []
affinity: {}
