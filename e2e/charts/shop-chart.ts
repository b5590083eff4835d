import { BUSYBOX_IMAGE, type ChartFiles } from '../harness/index.js';

const definition = (plural: string, kind: string): string => `
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: ${plural}.shop.example.com
spec:
  group: shop.example.com
  scope: Namespaced
  names: { plural: ${plural}, kind: ${kind} }
  versions:
    - name: v1
      served: true
      storage: true
      schema:
        openAPIV3Schema: { type: object, x-kubernetes-preserve-unknown-fields: true }
`;

const hook = (name: string, events: string, weight: number, policy: string): string => `---
apiVersion: batch/v1
kind: Job
metadata:
  name: ${name}
  annotations:
    helm.sh/hook: ${events}
    helm.sh/hook-weight: "${weight}"
    helm.sh/hook-delete-policy: ${policy}
spec:
  backoffLimit: 0
  template:
    spec:
      restartPolicy: Never
      containers:
        - { name: main, image: ${BUSYBOX_IMAGE}, command: ["true"] }
`;

/** A chart with definitions, a subchart, weighted hooks, a lookup, a random password and checks of its cluster. */
export function shopChart(version: string): ChartFiles {
  const isFirst = version.startsWith('1.');
  return {
    'Chart.yaml': {
      apiVersion: 'v2',
      name: 'shop',
      version,
      kubeVersion: '>=1.30.0-0',
      dependencies: ['cache', 'unused'].map((name) => ({ name, version: '1.0.0', condition: `${name}.enabled` })),
    },
    'values.yaml': {
      greeting: 'hello',
      extra: { colour: 'red' },
      cache: { enabled: true },
      unused: { enabled: false },
    },
    'values.schema.json': { type: 'object', properties: { greeting: { type: 'string' } } },
    'crds/tills.yaml': definition('tills', 'Till'),
    'charts/cache/Chart.yaml': { apiVersion: 'v2', name: 'cache', version: '1.0.0' },
    'charts/cache/crds/shelves.yaml': definition('shelves', 'Shelf'),
    'charts/cache/templates/settings.yaml':
      'apiVersion: v1\nkind: ConfigMap\nmetadata: { name: cache }\ndata: { size: "{{ .Values.size }}" }',
    'charts/cache/values.yaml': { size: 1 },
    'charts/unused/Chart.yaml': { apiVersion: 'v2', name: 'unused', version: '1.0.0' },
    'charts/unused/crds/bins.yaml': definition('bins', 'Bin'),
    'templates/hooks.yaml': [
      hook('a-migrate', 'pre-install,pre-upgrade', 5, 'before-hook-creation'),
      hook('z-prepare', 'pre-install', -5, 'hook-succeeded'),
      hook('announce', 'post-install,post-upgrade', 0, 'hook-succeeded'),
      hook('farewell', 'pre-delete', 0, 'hook-succeeded'),
    ].join(''),
    'templates/password.yaml': `
{{- $live := lookup "v1" "Secret" .Release.Namespace "login" }}
apiVersion: v1
kind: Secret
metadata: { name: login }
data:
  password: {{ dig "data" "password" (randAlphaNum 16 | b64enc) $live }}
`,
    'templates/objects.yaml': `
apiVersion: v1
kind: ConfigMap
metadata: { name: facts }
data:
  version: {{ .Capabilities.KubeVersion.Version }}
  isUpgrade: "{{ .Release.IsUpgrade }}"
  values: {{ toJson .Values.extra | quote }}
  {{- range list "apps/v1/Deployment" "autoscaling/v2beta2" "shop.example.com/v1/Shelf" "shop.example.com/v1/Bin" }}
  has-{{ . | replace "/" "-" }}: "{{ $.Capabilities.APIVersions.Has . }}"
  {{- end }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: ledger
  annotations: { helm.sh/resource-policy: keep }
---
apiVersion: v1
kind: ConfigMap
metadata: { name: ${isFirst ? 'old' : 'new'} }
---
apiVersion: v1
kind: ConfigMap
metadata: { name: shop-dns, namespace: kube-system }
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: { name: shop-reader, namespace: ignored }
rules: [{ apiGroups: [""], resources: [pods], verbs: [get] }]
---
apiVersion: shop.example.com/v1
kind: Till
metadata: { name: first }
spec: { greeting: {{ .Values.greeting }} }
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: web
  annotations:
spec:
  selector: { matchLabels: { app: web } }
  template:
    metadata: { labels: { app: web } }
    spec:
      terminationGracePeriodSeconds: 0
      nodeSelector:
      containers:
        - name: main
          image: ${BUSYBOX_IMAGE}
          command: [sleep, "100000"]
          env: [{ name: GREETING, value: {{ .Values.greeting }} }]
          envFrom: [{ secretRef: { name: login } }]
`,
  };
}
