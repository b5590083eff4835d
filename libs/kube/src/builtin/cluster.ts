import { validateCrd } from '../crd/validate.js';
import { arrayOrEmpty, objectOrEmpty } from '../json.js';
import { dnsLabelRule, pathSegmentRule } from '../names.js';
import { valueAt, type JsonObject, type KubeObject } from '../object.js';
import { fixed, selectable, textOf, type Family } from './family.js';

function nameDefaults({ kind }: JsonObject): JsonObject {
  return kind ? { singular: textOf(kind).toLowerCase(), listKind: `${textOf(kind)}List` } : {};
}

/** A definition that could not be served is refused, so each one that is stored is established. */
function crdStatus({ metadata, spec }: KubeObject): JsonObject {
  const { names, versions } = objectOrEmpty(spec);
  const condition = (type: string, reason: string, message: string): JsonObject => ({
    type,
    status: 'True',
    lastTransitionTime: metadata.creationTimestamp,
    reason,
    message,
  });
  return {
    conditions: [
      condition('NamesAccepted', 'NoConflicts', 'no conflicts found'),
      condition('Established', 'InitialNamesAccepted', 'the initial names have been accepted'),
    ],
    acceptedNames: names,
    storedVersions: arrayOrEmpty(versions)
      .map(objectOrEmpty)
      .flatMap(({ name, storage }) => (storage && name ? [name] : [])),
  };
}

export function clusterFamily(): Family {
  return {
    kinds: {
      'v1/Namespace': {
        nameRule: dnsLabelRule,
        selectableFields: selectable({ 'status.phase': '' }),
        cleanupFinalizer: 'kubernetes',
        noBulkDelete: true,
        ownStatus: ({ metadata }) => ({ phase: metadata.deletionTimestamp ? 'Terminating' : 'Active' }),
      },
      'v1/Node': { selectableFields: selectable({ 'spec.unschedulable': 'false' }) },
      'apiextensions.k8s.io/v1/CustomResourceDefinition': {
        cleanupFinalizer: 'customresourcecleanup.apiextensions.k8s.io',
        validate: validateCrd,
        ownStatus: crdStatus,
      },
      'apiregistration.k8s.io/v1/APIService': { nameRule: pathSegmentRule },
    },
    types: {
      'core.v1.Namespace': {
        defaults: (namespace) => ({
          metadata: { labels: { 'kubernetes.io/metadata.name': valueAt(namespace, ['metadata', 'name']) } },
          spec: { finalizers: ['kubernetes'] },
        }),
      },
      'apiextensions.v1.CustomResourceDefinitionSpec': fixed({ conversion: { strategy: 'None' } }),
      'apiextensions.v1.CustomResourceDefinitionNames': { defaults: nameDefaults },
      'scheduling.v1.PriorityClass': fixed({ preemptionPolicy: 'PreemptLowerPriority' }),
    },
  };
}
