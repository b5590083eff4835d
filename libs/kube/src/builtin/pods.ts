import { duplicateValue } from '../causes.js';
import { arrayOrEmpty, objectOrEmpty } from '../json.js';
import { dnsLabelRule, validateLabels, validateName } from '../names.js';
import { valueAt, type Json, type JsonObject, type Labels } from '../object.js';
import type { TypeRules } from '../schema.js';
import { invalidValue, requiredValue, type StatusCause } from '../status.js';
import { fixed, selectable, textOf, type Family } from './family.js';

export function validatePort(port: Json | undefined, field: string): StatusCause[] {
  if (typeof port !== 'number' || (port >= 1 && port <= 65535)) return [];
  return [invalidValue(field, port, 'must be between 1 and 65535, inclusive')];
}

/** The names in `lists` share one scope, in which each must be a DNS label of its own. */
export function validateItemNames(parent: JsonObject, lists: string[], field: string): StatusCause[] {
  const seen = new Set<string>();
  return lists.flatMap((list) =>
    arrayOrEmpty(parent[list]).flatMap((item, index) => {
      const name = textOf(valueAt(item, ['name']));
      const at = `${field}.${list}[${index}].name`;
      if (name === '') return [];
      const repeated = seen.has(name);
      seen.add(name);
      return repeated ? [duplicateValue(at, name)] : validateName(dnsLabelRule, name, at);
    }),
  );
}

function pullPolicyOf(image: string): string {
  const [name = '', digest] = image.split('@');
  const tag = /:([^/:]+)$/.exec(name)?.[1] ?? (digest === undefined && name !== '' ? 'latest' : '');
  return tag === 'latest' ? 'Always' : 'IfNotPresent';
}

const container: TypeRules = {
  defaults: ({ image }) => ({
    imagePullPolicy: pullPolicyOf(textOf(image)),
    terminationMessagePath: '/dev/termination-log',
    terminationMessagePolicy: 'File',
  }),
  validate: ({ image }, field) => (image ? [] : [requiredValue(`${field}.image`)]),
};

export function podFamily(): Family {
  const fileMode = fixed({ defaultMode: 0o644 });
  return {
    kinds: {
      'v1/Pod': {
        selectableFields: selectable({
          'spec.nodeName': '',
          'spec.restartPolicy': '',
          'spec.schedulerName': '',
          'spec.serviceAccountName': '',
          'spec.hostNetwork': 'false',
          'status.phase': '',
          'status.podIP': '',
          'status.nominatedNodeName': '',
        }),
      },
    },
    types: {
      'core.v1.Pod': fixed({ spec: { enableServiceLinks: true } }),
      'core.v1.PodTemplateSpec': {
        validate: ({ metadata }, field) => validateLabels(objectOrEmpty(metadata).labels as Labels, `${field}.labels`),
      },
      'core.v1.PodSpec': {
        ...fixed({
          dnsPolicy: 'ClusterFirst',
          restartPolicy: 'Always',
          schedulerName: 'default-scheduler',
          securityContext: {},
          terminationGracePeriodSeconds: 30,
        }),
        validate: (spec, field) => [
          ...validateItemNames(spec, ['volumes'], field),
          ...validateItemNames(spec, ['containers', 'initContainers'], field),
          ...validateLabels(spec.nodeSelector as Labels, `${field}.nodeSelector`),
        ],
      },
      'core.v1.Container': container,
      'core.v1.EphemeralContainer': container,
      'core.v1.ContainerPort': {
        validate: ({ containerPort }, field) =>
          containerPort
            ? validatePort(containerPort, `${field}.containerPort`)
            : [requiredValue(`${field}.containerPort`)],
      },
      'core.v1.Probe': fixed({ timeoutSeconds: 1, periodSeconds: 10, successThreshold: 1, failureThreshold: 3 }),
      'core.v1.HTTPGetAction': fixed({ path: '/', scheme: 'HTTP' }),
      'core.v1.ObjectFieldSelector': fixed({ apiVersion: 'v1' }),
      'core.v1.ResourceFieldSelector': fixed({ divisor: '0' }),
      'core.v1.ConfigMapVolumeSource': fileMode,
      'core.v1.SecretVolumeSource': fileMode,
      'core.v1.DownwardAPIVolumeSource': fileMode,
      'core.v1.ProjectedVolumeSource': fileMode,
      'core.v1.HostPathVolumeSource': fixed({ type: '' }),
      'core.v1.ServiceAccountTokenProjection': fixed({ expirationSeconds: 3600 }),
    },
  };
}
