import { ANNOTATION, digestOf, type ObjectKey } from '@umbra/api';
import {
  groupKindOf,
  mergePatch,
  messageOf,
  strategicMergePatch,
  withValueAt,
  type Json,
  type KubeObject,
} from '@umbra/kube';
import { applyPatches, type ClusterInfo } from '@umbra/placement';
import { LRUCache } from 'lru-cache';
import { checkOverridden } from '../charts/spec.js';
import type { DeliveryIndex } from '../index/delivery-index.js';
import type { EffectiveOverride } from '../index/overrides-in-effect.js';
import type { Template } from '../index/source.js';

export type Rendered = { object: KubeObject; digest: string; /** The length of its JSON. */ size?: number };
export type Variation = {
  cluster: ClusterInfo;
  overrides: readonly EffectiveOverride[];
  replicas: number | undefined;
  /** For a workload that restarts on change: the ConfigMaps and Secrets that it uses, and a name for their data. */
  configuration?: { keys: ObjectKey[]; digest: string };
  /** For a HelmChart: the Secrets and ConfigMaps that it takes values from. */
  inputs?: readonly Template[];
};

/** Overrides may grow an object, but never past what one message to an agent can carry. */
const MAX_RENDERED_CHARS = 2 * 1024 * 1024;

const plain = new WeakMap<KubeObject, Rendered>();
const varied = new LRUCache<string, Rendered | { error: string }>({
  max: 20_000,
  maxSize: 32 * 1024 * 1024,
  sizeCalculation: (result, inputs) => inputs.length + ('error' in result ? result.error.length : (result.size ?? 0)),
});

/** Leaves out all metadata that is the hub's own business: owners, finalizers, identity and field ownership. */
function finish(authored: KubeObject, templateUid: string | undefined): Rendered {
  const { status, metadata, ...content } = authored;
  const { name, namespace, labels } = metadata;
  const { [ANNOTATION.lastApplied]: lastApplied, ...annotations } = metadata.annotations ?? {};
  const object = {
    ...content,
    metadata: { name, namespace, labels, ...(Object.keys(annotations).length > 0 && { annotations }) },
  };
  const text = JSON.stringify(object);
  if (text.length > MAX_RENDERED_CHARS) throw new Error('the result is larger than the limit of 2 MiB');
  return { object, digest: digestOf(`${templateUid}${text}`), size: text.length };
}

export function renderPlain({ object }: Template): Rendered {
  let rendered = plain.get(object);
  if (!rendered) plain.set(object, (rendered = finish(object, object.metadata.uid)));
  return rendered;
}

/** Each digest has its template's UID in it, which keeps anyone who sees this from testing a guess against it. */
const digestOfTemplates = (templates: readonly Template[]): string =>
  digestOf(templates.map((template) => renderPlain(template).digest).join());

/** Below this many overrides, applying them all again is too cheap to keep anything for. */
const MANY_OVERRIDES = 8;

/** By the template's digest: its latest list of many overrides, and their result. A new one mostly goes at the end. */
const lastPatched = new LRUCache<string, { versionIds: string[]; object: KubeObject }>({ max: 16 });

function patch(index: DeliveryIndex, template: Template, { cluster, overrides }: Variation): KubeObject {
  const kind =
    index.kinds.byType(template.object.apiVersion, template.object.kind) ??
    index.kinds.byGroupKind(groupKindOf(template.object));
  const strategicMerge = (object: KubeObject, patch: Json): Json =>
    kind ? strategicMergePatch(object, patch, kind) : mergePatch(object, patch);
  const apply = (object: KubeObject, { name, spec }: EffectiveOverride): KubeObject => {
    try {
      const result = applyPatches(object, spec.overrides ?? [], { cluster, strategicMerge });
      return kind?.normalize?.(result) ?? result;
    } catch (error) {
      throw new Error(`${name}: ${messageOf(error)}`, { cause: error });
    }
  };
  const base = renderPlain(template);
  if (overrides.length < MANY_OVERRIDES || summaryOf(overrides).substitutes)
    return overrides.reduce(apply, base.object);
  const last = lastPatched.get(base.digest);
  const done = last?.versionIds.every((id, at) => id === overrides[at]?.versionId) ? last : undefined;
  const object = overrides.slice(done?.versionIds.length).reduce(apply, done?.object ?? base.object);
  lastPatched.set(base.digest, { versionIds: overrides.map(({ versionId }) => versionId), object });
  return object;
}

function vary(index: DeliveryIndex, template: Template, variation: Variation): Rendered {
  const { replicas, configuration, inputs } = variation;
  const patched = patch(index, template, variation);
  if (inputs) {
    checkOverridden(template.object, patched);
    const path = ['metadata', 'annotations', ANNOTATION.configDigest];
    return finish(
      inputs.length > 0 ? withValueAt(patched, path, digestOfTemplates(inputs)) : patched,
      template.object.metadata.uid,
    );
  }
  // The share goes last, so that shares always sum to the template's total.
  const path = index.interpreters.replicasPath(patched);
  const divided = path && replicas !== undefined ? withValueAt(patched, path, replicas) : patched;
  const marks = configuration ? index.interpreters.podTemplatePaths(divided) : [];
  const mark = (object: KubeObject, at: string[]): KubeObject =>
    withValueAt(object, [...at, 'metadata', 'annotations', ANNOTATION.configDigest], configuration?.digest);
  return finish(marks.reduce(mark, divided), template.object.metadata.uid);
}

const summaries = new WeakMap<readonly EffectiveOverride[], { name: string; substitutes: boolean }>();

/** A short name for these versions in this order, and whether what they do depends on the cluster. */
function summaryOf(overrides: readonly EffectiveOverride[]): { name: string; substitutes: boolean } {
  let summary = summaries.get(overrides);
  if (!summary) {
    const versions = overrides.map((override) => override.versionId).join();
    const substitutes = overrides.some((override) => override.substitutes);
    summary = { name: overrides.length > 1 ? digestOf(versions) : versions, substitutes };
    if (overrides.length > 0) summaries.set(overrides, summary);
  }
  return summary;
}

/** A template as one cluster gets it. Clusters that get the same share one result. */
export function render(index: DeliveryIndex, template: Template, variation: Variation): Rendered | { error: string } {
  const { cluster, overrides, replicas, configuration } = variation;
  const base = renderPlain(template);
  if (overrides.length === 0 && replicas === undefined && !configuration && !variation.inputs?.length) return base;
  const { name, substitutes } = summaryOf(overrides);
  const inputs = [
    base.digest,
    replicas,
    configuration && [configuration.digest, index.interpreters.podTemplatePaths(base.object)],
    index.interpreters.replicasPath(base.object),
    name,
    substitutes && [cluster.name, cluster.labels],
    variation.inputs && digestOfTemplates(variation.inputs),
  ];
  const memoKey = JSON.stringify(inputs);
  let result = varied.get(memoKey);
  if (!result) {
    try {
      result = vary(index, template, variation);
    } catch (error) {
      result = { error: messageOf(error) };
    }
    varied.set(memoKey, result);
  }
  return result;
}
