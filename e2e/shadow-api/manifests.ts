import { mergePatch, type Json, type JsonObject, type KubeObject } from '@umbra/kube';

export const CONFIG_MAPS = '/api/v1/namespaces/$NS/configmaps';
export const DEPLOYMENTS = '/apis/apps/v1/namespaces/$NS/deployments';
export const DEFINITIONS = '/apis/apiextensions.k8s.io/v1/customresourcedefinitions';
export const WIDGETS = '/apis/example.com/v1/namespaces/default/widgets';

/** An object named `a`, with `content` merged in. */
export function manifest(apiVersion: string, kind: string, ...content: JsonObject[]): KubeObject {
  return content.reduce<Json>(mergePatch, { apiVersion, kind, metadata: { name: 'a' } }) as KubeObject;
}

export function podTemplate(spec: JsonObject = {}): JsonObject {
  return { metadata: { labels: { app: 'a' } }, spec: { containers: [{ name: 'web', image: 'nginx:1' }], ...spec } };
}

export const workloadSpec = (pod?: JsonObject): JsonObject => ({
  selector: { matchLabels: { app: 'a' } },
  template: podTemplate(pod),
});

export const configMap = (content: JsonObject = {}): KubeObject => manifest('v1', 'ConfigMap', content);
export const widget = (spec: JsonObject, content: JsonObject = {}): KubeObject =>
  manifest('example.com/v1', 'Widget', { spec }, content);

export function deployment(pod: JsonObject = {}, content: JsonObject = {}): KubeObject {
  return manifest('apps/v1', 'Deployment', { spec: workloadSpec(pod) }, content);
}

export function definition(group: string, version: JsonObject, spec: JsonObject = {}): KubeObject {
  return manifest('apiextensions.k8s.io/v1', 'CustomResourceDefinition', {
    metadata: { name: `widgets.${group}` },
    spec: {
      group,
      scope: 'Namespaced',
      names: { plural: 'widgets', kind: 'Widget' },
      versions: [{ name: 'v1', served: true, storage: true, ...version }],
      ...spec,
    },
  });
}

const text = { type: 'string' };
const textMap = { type: 'object', additionalProperties: text };

const widgetSpec: JsonObject = {
  type: 'object',
  properties: {
    size: { type: 'integer', minimum: 0, maximum: 10, description: 'How large the widget is.' },
    colour: { type: 'string', enum: ['red', 'green', 'blue'] },
    code: { type: 'string', pattern: '^[a-z]+$', minLength: 2, maxLength: 5 },
    ratio: { type: 'number', minimum: 0, multipleOf: 0.5 },
    note: { type: 'string', nullable: true },
    port: { 'x-kubernetes-int-or-string': true },
    since: { type: 'string', format: 'date-time' },
    options: { type: 'object', properties: { mode: { type: 'string', default: 'fast' }, level: { type: 'integer' } } },
    settings: textMap,
    selector: { ...textMap, 'x-kubernetes-map-type': 'atomic' },
    args: { type: 'array', items: text, maxItems: 3 },
    tags: { type: 'array', items: text, 'x-kubernetes-list-type': 'set' },
    parts: {
      type: 'array',
      'x-kubernetes-list-type': 'map',
      'x-kubernetes-list-map-keys': ['name'],
      items: {
        type: 'object',
        required: ['name'],
        properties: { name: text, value: text, count: { type: 'integer' } },
      },
    },
    free: { type: 'object', 'x-kubernetes-preserve-unknown-fields': true },
  },
};

export const widgetDefinition = definition(
  'example.com',
  {
    schema: {
      openAPIV3Schema: {
        type: 'object',
        properties: { spec: widgetSpec, status: { type: 'object', properties: { size: { type: 'integer' } } } },
      },
    },
    subresources: { status: {}, scale: { specReplicasPath: '.spec.size', statusReplicasPath: '.status.size' } },
    selectableFields: [{ jsonPath: '.spec.colour' }],
    additionalPrinterColumns: [
      { name: 'Size', type: 'integer', jsonPath: '.spec.size' },
      { name: 'Lid', type: 'string', jsonPath: '.spec.parts[?(@.name=="lid")].value' },
      { name: 'Age', type: 'date', jsonPath: '.metadata.creationTimestamp' },
    ],
  },
  { names: { plural: 'widgets', kind: 'Widget', shortNames: ['wg'] } },
);

function hubOnly(kind: string, subresources: JsonObject): KubeObject {
  const plural = `${kind.toLowerCase()}s`;
  const properties = { spec: widgetSpec, status: widgetSpec };
  const version = { schema: { openAPIV3Schema: { type: 'object', properties } }, subresources };
  const metadata = { name: `${plural}.example.com`, annotations: { 'umbra.dev/hub-only': 'true' } };
  return { ...definition('example.com', version, { names: { plural, kind } }), metadata };
}

/** A Gadget has `/status` and `/scale`, and a Gizmo has neither. */
export const hubOnlyDefinitions = [
  hubOnly('Gadget', { status: {}, scale: { specReplicasPath: '.spec.size', statusReplicasPath: '.status.size' } }),
  hubOnly('Gizmo', {}),
];
