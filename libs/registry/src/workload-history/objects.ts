import { hash as digest } from 'node:crypto';
import type { Cached, ObjectRecord } from '@umbra/apiserver';
import { numberAt } from '@umbra/interpreter';
import {
  objectOrEmpty,
  valueAt,
  withValueAt,
  type JsonObject,
  type KubeObject,
  type Labels,
  type ObjectMeta,
} from '@umbra/kube';
import { historyOf, type CurrentVersion, type FormerVersion } from './notes.js';
import { HASH_LENGTH, hashOf, normalForm, podTemplateOf } from './pod-template.js';
import { POD_TEMPLATE_HASH } from './undo.js';
import { annotationsOf, REVISION_ANNOTATION } from './versions.js';

// The ReplicaSets and ControllerRevisions that stand for a workload's versions.

/** How much of a workload's name fits before a hash, in a name of 253 characters. */
export const MAX_PREFIX_LENGTH = 253 - 1 - HASH_LENGTH;

/** The label that holds a version's hash, by the kind of its workload. */
export const HASH_LABELS: Record<string, string> = {
  Deployment: POD_TEMPLATE_HASH,
  StatefulSet: 'controller.kubernetes.io/hash',
  DaemonSet: 'controller-revision-hash',
};

type Workload = Cached<ObjectRecord>;
/** A version with its pod template in normal form. */
type Content = Omit<FormerVersion, 'until'>;

export function podLabelsOf(template: JsonObject): Labels {
  return objectOrEmpty(valueAt(template, ['metadata', 'labels'])) as Labels;
}

/** What comes before the hash in the names of a workload's versions. A dot may not come before a dash. */
export function prefixOf(workloadName: string): string {
  return workloadName.slice(0, MAX_PREFIX_LENGTH).replace(/\.$/, '0');
}

function metadataOf({ value: { object }, revision }: Workload, version: Content): ObjectMeta {
  const { apiVersion, kind } = object;
  const { name, namespace, uid = '' } = object.metadata;
  return {
    name: `${prefixOf(name)}-${version.hash}`,
    namespace,
    uid: digest('sha256', `${uid}/${version.id}`, 'hex').replace(
      /^(.{8})(.{4})(.{4})(.{4})(.{12}).*/,
      '$1-$2-$3-$4-$5',
    ),
    resourceVersion: String(revision),
    creationTimestamp: version.createdAt,
    labels: { ...podLabelsOf(version.template), [HASH_LABELS[kind] ?? '']: version.hash },
    annotations: version.annotations,
    ownerReferences: [{ apiVersion, kind, name, uid, controller: true, blockOwnerDeletion: true }],
  };
}

function controllerRevision(workload: Workload, version: Content): KubeObject {
  return {
    apiVersion: 'apps/v1',
    kind: 'ControllerRevision',
    metadata: { ...metadataOf(workload, version), generation: 1 },
    data: { spec: { template: { $patch: 'replace', ...version.template } } },
    revision: version.number,
  };
}

type Scale = { generation: number; replicas: number; status: JsonObject };

function replicaSet(workload: Workload, version: Content, { generation, replicas, status }: Scale): KubeObject {
  const { selector, minReadySeconds } = objectOrEmpty(workload.value.object.spec);
  const annotations = { ...version.annotations, [REVISION_ANNOTATION]: String(version.number) };
  return {
    apiVersion: 'apps/v1',
    kind: 'ReplicaSet',
    metadata: { ...metadataOf(workload, version), generation, annotations },
    spec: {
      replicas,
      minReadySeconds,
      selector: withValueAt(objectOrEmpty(selector), ['matchLabels', POD_TEMPLATE_HASH], version.hash),
      template: withValueAt(version.template, ['metadata', 'labels', POD_TEMPLATE_HASH], version.hash),
    },
    status,
  };
}

/**
 * The current ReplicaSet's share of its Deployment's counters. Those count the pods of former versions too, and do not
 * say which pods are ready. Every old pod is assumed to be ready, so that a tool which waits never ends early.
 */
function currentScale({ object, observed }: ObjectRecord, { number, since }: CurrentVersion): Scale {
  const observedGeneration = numberAt(observed?.status, 'observedGeneration');
  // Until every cluster has seen this version, the counters are about an earlier one.
  const counter = (field: string): number => (observedGeneration < since ? 0 : numberAt(observed?.status, field));
  const old = number === 1 ? 0 : Math.max(0, counter('replicas') - counter('updatedReplicas'));
  const share = (field: string): number => Math.max(0, counter(field) - old);
  return {
    generation: object.metadata.generation ?? 1,
    replicas: numberAt(object, 'spec.replicas', 1),
    status: {
      replicas: share('replicas'),
      fullyLabeledReplicas: share('replicas'),
      readyReplicas: share('readyReplicas'),
      availableReplicas: share('availableReplicas'),
      observedGeneration,
    },
  };
}

export function showCurrent(workload: Workload): KubeObject | undefined {
  const { object } = workload.value;
  const { current } = historyOf(workload.value);
  if (!current) return undefined;
  const template = normalForm(podTemplateOf(object));
  const version = { ...current, template, hash: hashOf(object, template), annotations: annotationsOf(object, current) };
  return object.kind === 'Deployment'
    ? replicaSet(workload, version, currentScale(workload.value, current))
    : controllerRevision(workload, version);
}

export function showFormer(workload: Workload, { until, ...former }: FormerVersion): KubeObject {
  const version = { ...former, template: normalForm(former.template) };
  const scaledDown = { generation: until, replicas: 0, status: { replicas: 0, observedGeneration: until } };
  return workload.value.object.kind === 'Deployment'
    ? replicaSet(workload, version, scaledDown)
    : controllerRevision(workload, version);
}
