# How users and agents reach the hub. The default is the Service's name, which works only inside this cluster.
publicUrl: ''
# More than one needs the postgres or crd store.
replicas: 1

store:
  # sqlite keeps the data on a volume, postgres in a database, and crd in this cluster's own API server.
  type: sqlite
  sqlite:
    size: 5Gi
    storageClassName: ''
    existingClaim: ''
  postgres:
    # postgres://USER:PASSWORD@HOST/DATABASE, or a Secret that has it under the key `url`.
    url: ''
    existingSecret: ''
  crd:
    # Lets the hub create its CustomResourceDefinition. Turn it off once that exists.
    install: true

encryptionKey:
  # A Secret with 32 bytes or more under the key `key`. Without one the chart makes it, and keeps it on uninstall.
  # Tools that render charts without a cluster, such as Argo CD, need one.
  existingSecret: ''

tls:
  # A Secret with tls.crt, tls.key and ca.crt, to serve in place of the hub's own certificate.
  existingSecret: ''
  # More names for the hub's own certificate.
  extraNames: []

oidc:
  issuerUrl: ''
  clientId: ''
  # A Secret with the provider's authority under the key `ca.crt`.
  caSecret: ''
  usernameClaim: sub
  usernamePrefix: ''
  groupsClaim: groups
  groupsPrefix: ''
  # For the console's sign-in: a Secret with the client's secret under the key `secret`, if the provider wants one.
  existingClientSecret: ''
  scopes: [email, profile]

# The web console, on a port of its own of the same Service.
console:
  enabled: false
  port: 8444
  nodePort: 0

# Where anyone but an administrator may fetch charts from, as http://, https:// or oci:// URLs.
chartRepositories: []

# Callers present certificates to the hub itself, so whatever stands before it must pass TLS through.
service:
  type: ClusterIP
  port: 443
  nodePort: 0
  annotations: {}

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
    cpu: 250m
    memory: 256Mi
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
