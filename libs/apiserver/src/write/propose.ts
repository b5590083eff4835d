import {
  applyFields,
  arrayOrEmpty,
  badRequest,
  conform,
  hasCode,
  invalid,
  invalidValue,
  jsonEqual,
  jsonPatch,
  mergeApplied,
  mergePatch,
  objectOrEmpty,
  scaleKind,
  strategicMergePatch,
  trackUpdate,
  validateValue,
  valueAt,
  withDefaults,
  withoutDefaults,
  withValueAt,
} from '@umbra/kube';
import type { FieldWriter, Json, JsonObject, KubeObject, ScalePaths, Steps } from '@umbra/kube';
import type { Strategy } from '../strategy.js';
import { inVersion } from '../show.js';
import { decodeObject, identify } from './decode.js';
import { withoutReflected } from './reflected.js';
import type { Change, Preconditions, Target } from './request.js';
import { scaleOf } from './scale.js';

/** What a request would make of an object, before validation and the server's own metadata. */
export type Proposal = { object: KubeObject; status?: JsonObject; preconditions: Preconditions };

/** An existing object, as authored and as read, both in the request's version. */
export type Live = { stored: KubeObject; shown: KubeObject };

type Sent = Exclude<Change, { type: 'edit' }>;

function writerOf({ manager, kind, subresource }: Target): FieldWriter {
  return { manager, schema: kind.schema, subresource, ownsStatus: kind.hubOnly };
}

function patch(doc: KubeObject, { type, body }: Sent, { kind }: Pick<Target, 'kind'>): Json {
  if (type === 'json') return jsonPatch(doc, body);
  return type === 'merge' ? mergePatch(doc, body) : strategicMergePatch(doc, body, kind);
}

/** The body of a create, replace or apply, or else what the patch makes of `doc`. */
function* submitted(target: Target, change: Sent, doc: KubeObject): Steps<KubeObject> {
  yield;
  if (change.type !== 'json' && change.type !== 'merge' && change.type !== 'strategic') {
    return identify(target, decodeObject(target, change.body, { partial: change.type === 'apply' }));
  }
  const result = patch(doc, change, target);
  yield;
  const patched = identify(target, decodeObject(target, result, { patched: doc }));
  const { uid } = patched.metadata;
  if (uid && uid !== doc.metadata.uid) {
    throw invalid(target.kind, target.name, [invalidValue('metadata.uid', uid, 'field is immutable')]);
  }
  return patched;
}

/** A write to the object itself sets the status only of a hub-only kind with no `/status`, as in Kubernetes. */
function withoutStatus({ kind }: Target, object: KubeObject, stored?: KubeObject): KubeObject {
  const { status, ...authored } = object;
  if (!kind.hubOnly) return authored;
  if (!kind.hasStatus) return object;
  return stored?.status === undefined ? authored : { ...authored, status: stored.status };
}

function* applied(
  target: Target,
  config: KubeObject,
  stored: KubeObject | undefined,
  force: boolean,
): Steps<KubeObject> {
  const { schema, origin } = target.kind;
  const claimed = target.subresource === 'status' ? config : withoutStatus(target, config);
  const merged = yield* applyFields(stored, claimed, writerOf(target), force);
  yield;
  return conform(merged, schema, { builtin: origin === 'builtin' }).value as KubeObject;
}

export function* proposeNew(target: Target, change: Sent): Steps<Proposal> {
  const body = identify(target, decodeObject(target, change.body, { partial: change.type === 'apply' }));
  const object =
    change.type === 'apply'
      ? yield* applied(target, body, undefined, change.force)
      : yield* trackUpdate(undefined, withoutStatus(target, body), writerOf(target));
  return { object, preconditions: body.metadata };
}

/**
 * A JSON patch is written against a read, so it is judged against one. It then runs on what was authored, unless it
 * reaches into a default; in that case the result is treated as a replacement is.
 */
function* jsonPatched(target: Target, change: Sent, { stored, shown }: Live): Steps<KubeObject> {
  const onShown = yield* submitted(target, change, shown);
  const edits = arrayOrEmpty(change.body).filter((operation) => objectOrEmpty(operation).op !== 'test');
  try {
    return yield* submitted(target, { type: 'json', body: edits }, stored);
  } catch (error) {
    if (!hasCode(error, 422)) throw error;
    return withoutDefaults(onShown, stored, target.kind.schema);
  }
}

function requireVersion({ kind, name }: Target, { type }: Sent, { resourceVersion }: Preconditions): void {
  if (type === 'replace' && kind.origin !== 'builtin' && !resourceVersion)
    throw invalid(kind, name, [invalidValue('metadata.resourceVersion', 0, 'must be specified for an update')]);
}

function* proposeContent(target: Target, change: Sent, live: Live, strategy: Strategy): Steps<Proposal> {
  const { kind } = target;
  let body =
    change.type === 'json' ? yield* jsonPatched(target, change, live) : yield* submitted(target, change, live.stored);
  const preconditions = body.metadata;
  requireVersion(target, change, preconditions);
  yield;
  body = withoutReflected(withoutStatus(target, body, live.stored), live, strategy, (text) => target.warn(text));
  if (change.type === 'apply')
    return { object: yield* applied(target, body, live.stored, change.force), preconditions };
  if (change.type === 'replace') body = withoutDefaults(body, live.stored, kind.schema);
  return { object: yield* trackUpdate(live.stored, body, writerOf(target)), preconditions };
}

function* proposeScale(target: Target, change: Sent, { stored, shown }: Live, paths: ScalePaths): Steps<Proposal> {
  const kind = { ...scaleKind(), namespaced: target.kind.namespaced };
  const scale = yield* submitted({ ...target, kind }, change, scaleOf(shown, paths));
  const causes = validateValue({ spec: scale.spec }, kind.schema, true);
  if (causes.length > 0) throw invalid(kind, target.name, causes);
  const replicas = valueAt(scale, ['spec', 'replicas']);
  const { apiVersion, kind: kindName } = stored;
  const config = withValueAt(
    { apiVersion, kind: kindName, metadata: { name: target.name } },
    paths.specReplicas,
    replicas,
  );
  const object =
    change.type === 'apply'
      ? yield* applied(target, config, stored, change.force)
      : yield* trackUpdate(stored, withValueAt(stored, paths.specReplicas, replicas ?? 0), writerOf(target));
  return { object, preconditions: scale.metadata };
}

function* proposeStatus(target: Target, change: Sent, { stored, shown }: Live): Steps<Proposal> {
  const { kind, name } = target;
  const body = yield* submitted(target, change, shown);
  const status = objectOrEmpty((change.type === 'apply' ? mergeApplied(shown, body, kind.schema) : body).status);
  const schema = { properties: new Map([['status', kind.schema.properties?.get('status') ?? {}]]) };
  const causes = validateValue(withDefaults({ status }, schema), schema, kind.origin === 'builtin');
  if (causes.length > 0) throw invalid(kind, name, causes);
  return { object: stored, status, preconditions: body.metadata };
}

/** An operator's status has field managers as the rest of its object does, so an apply drops what it no longer names. */
function* proposeOperatorStatus(target: Target, change: Sent, { stored, shown }: Live): Steps<Proposal> {
  const { apiVersion, kind, metadata, status } = yield* submitted(target, change, shown);
  requireVersion(target, change, metadata);
  const object =
    change.type === 'apply'
      ? yield* applied(target, { apiVersion, kind, metadata: { name: target.name }, status }, stored, change.force)
      : yield* trackUpdate(stored, withValueAt(stored, ['status'], status), writerOf(target));
  return { object, preconditions: metadata };
}

export function* proposeUpdate(target: Target, change: Change, live: Live, strategy: Strategy): Steps<Proposal> {
  const { kind, subresource } = target;
  if (change.type === 'edit') {
    const result = change.edit(live.stored);
    if (!result) return { object: live.stored, preconditions: {} };
    const edited = identify(target, decodeObject(target, result, { patched: live.stored }));
    return {
      object: yield* trackUpdate(live.stored, withoutStatus(target, edited, live.stored), writerOf(target)),
      preconditions: edited.metadata,
    };
  }
  if (subresource === undefined) return yield* proposeContent(target, change, live, strategy);
  if (subresource === 'scale' && kind.scale) return yield* proposeScale(target, change, live, kind.scale);
  return yield* (kind.hubOnly ? proposeOperatorStatus : proposeStatus)(target, change, live);
}

/**
 * An object in the version of a request to change it. Only a replacement may go through a version that cannot hold
 * all that was authored, since anything else would lose the rest unseen.
 */
export function liveIn(
  { kind }: Target,
  change: Change,
  live: Live,
  convertBack: (object: KubeObject) => KubeObject,
): Live {
  if (live.stored.apiVersion === kind.apiVersion) return live;
  const stored = kind.convert?.(live.stored) ?? { ...live.stored, apiVersion: kind.apiVersion };
  if (kind.convert && change.type !== 'replace' && !jsonEqual(convertBack(stored), live.stored)) {
    throw badRequest(`${kind.apiVersion} cannot hold all of this ${kind.kind}; change it as ${live.stored.apiVersion}`);
  }
  return { stored, shown: inVersion(live.shown, kind) };
}
