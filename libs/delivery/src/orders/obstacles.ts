import { describeKey, keyOf, objectKey, parseKey, type ObjectKey } from '@umbra/api';
import { textAt } from '@umbra/interpreter';
import type { KubeObject } from '@umbra/kube';
import type { ClusterInfo } from '@umbra/placement';
import { isChart } from '../charts/records.js';
import type { DeliveryIndex } from '../index/delivery-index.js';
import { MultiMap } from '../index/multimap.js';
import { describeSource } from '../index/source.js';
import { place } from '../ledger/place.js';
import { parsePartId } from '../revisions/parts.js';
import { KEPT, keptKey, KIND } from '../schema.js';
import type { DeliveryState } from '../state.js';
import { deletes, reportOf, type Intent, type Wait } from './outcome.js';
import { rulingOn } from './ruling.js';

// Removal comes last. These are the things that an object which no source wants any more still waits for.

type Removal = Extract<Intent, { action: 'remove' }>;
type Place = { state: DeliveryState; key: ObjectKey; cluster: ClusterInfo };

/** One file can move an object between Subscriptions, and its second half comes a moment after its first. */
const HANDOVER_MS = 5000;

const pending = (message: string): Wait => ({ reason: 'Pending', message });
const needed = (message: string): Wait => ({ reason: 'StillNeeded', message });

const isWorkload = ({ interpreters }: DeliveryIndex, object: KubeObject): boolean =>
  isChart(keyOf(object)) || interpreters.podSpecs(object).length > 0;

function handover({ state: { now } }: Place, intents: readonly Intent[]): Wait | undefined {
  const isJustEdited = ({ action, source: { deleting, createdAt, changedAt } }: Intent): boolean =>
    action === 'remove' && !deleting && changedAt > createdAt && now < changedAt + HANDOVER_MS;
  return intents.some(isJustEdited) ? pending('it waits a moment for another Subscription to take it') : undefined;
}

/** A source that wants the object there, and whose ledger has yet to say so. */
function taker({ state, key, cluster }: Place, intents: readonly Intent[]): Wait | undefined {
  const { index, rights } = state;
  const object = index.templates.get(key)?.object;
  const found = index.selections
    .wanting(key)
    .flatMap((id) => (intents.some(({ source }) => source.id === id) ? [] : (index.source(id) ?? [])))
    .find((source) => {
      if (!object || rights.about(source).clearance([source.owner], object, cluster).denial) return false;
      const chosen = (): Set<string> => new Set(place(state, source).chosen.map(({ uid }) => uid));
      return index.memo(`chosen ${source.id}`, chosen).has(cluster.uid);
    });
  return found && pending(`${describeSource(found)} is about to take it`);
}

/** The first object of a move between Revisions that the cluster has not tried, and the first new workload that it lacks. */
function progressOf(
  { state, cluster }: Place,
  { source, between }: Removal,
): { untried?: ObjectKey; refused?: ObjectKey } {
  if (!between) return {};
  const { index } = state;
  const history = index.histories.of(source.id);
  const [from, to] = between;
  let refused: ObjectKey | undefined;
  for (const id of history.changedBetween(Math.min(from, to), Math.max(from, to))) {
    const { key } = parsePartId(id);
    const part = history.templateAt(key, to);
    if (!part) continue;
    const { ruling } = rulingOn(state, key, cluster);
    const report = reportOf(index, key, cluster)?.value;
    const isWaiting = ruling
      ? ruling.wait?.reason === 'Pending' && ruling.wanted
      : index.selections.get(source.id)?.wanted.has(key);
    if (ruling?.isGated) return { untried: key };
    if (ruling?.action === 'apply' ? report?.digest !== ruling.rendered.digest : isWaiting) return { untried: key };
    const isNewWorkload = !history.templateAt(key, from) && isWorkload(index, part.object);
    const isThere = report?.state === 'Applied' || (report?.state === 'Failed' && report.uid !== undefined);
    if (isNewWorkload && ruling?.wanted && !isThere) refused ??= key;
  }
  return { refused };
}

function restOfRevision(at: Place, removal: Removal): Wait | undefined {
  const { state, key, cluster } = at;
  const { index } = state;
  const question = `progress ${removal.source.id} ${cluster.uid} ${removal.between?.join()}`;
  const { untried, refused } = index.memo(question, () => progressOf(at, removal));
  if (untried !== undefined) return pending(`it is removed once the cluster has tried ${describeKey(untried)}`);
  const object = index.histories.of(removal.source.id).lastTemplate(key)?.object;
  return refused !== undefined && object && (isWorkload(index, object) || isChart(refused))
    ? needed(`it stays until the cluster takes ${describeKey(refused)}, which came with its removal`)
    : undefined;
}

/** For each object, the live objects of Umbra's in the cluster that name it. */
function namersIn({ state: { index }, cluster }: Place): MultiMap<ObjectKey, ObjectKey> {
  return index.memo(`namers ${cluster.uid}`, () => {
    const namers = new MultiMap<ObjectKey, ObjectKey>();
    for (const key of index.ledgers.keysFor(cluster.uid)) {
      const report = reportOf(index, key, cluster);
      if (!report || report.value.state === 'Removed' || report.value.state === 'Conflict') continue;
      for (const { groupKind, name } of index.readings.namedIn(report)) {
        const namespace = index.kinds.byGroupKind(groupKind)?.namespaced === false ? '' : parseKey(key).namespace;
        namers.add(objectKey(groupKind, namespace, name), key);
      }
    }
    return namers;
  });
}

function stillNamed(at: Place): Wait | undefined {
  const { state, key, cluster } = at;
  const namers = namersIn(at);
  const isNamedBack = (namer: ObjectKey): boolean => {
    const reached = new Set([namer]);
    for (const named of reached) for (const next of namers.get(named)) reached.add(next);
    return reached.has(key);
  };
  for (const namer of namers.get(key)) {
    const { ruling } = rulingOn(state, namer, cluster);
    if (!ruling || state.index.ledgers.entries(ruling.source.id).get(namer)?.run?.completed.includes(cluster.uid))
      continue;
    if (ruling.isSettled) continue;
    if (ruling.action !== 'remove') return needed(`${describeKey(namer)} still names it in the cluster`);
    // Objects that name each other would wait for ever.
    if (!isNamedBack(namer)) return pending(`it is removed after ${describeKey(namer)}, which names it`);
  }
  return undefined;
}

/** If the object is a Namespace or a definition: whether another would be deleted with it. */
function containerOf({ state: { index }, key, cluster }: Place): ((other: ObjectKey) => boolean) | undefined {
  const { groupKind, name } = parseKey(key);
  if (groupKind === 'Namespace') return (other) => parseKey(other).namespace === name;
  if (groupKind !== KIND.definition) return undefined;
  const group = name.slice(name.indexOf('.') + 1);
  const definitions = [index.templates.get(key)?.object, index.readings.of(reportOf(index, key, cluster))?.live];
  for (const id of index.ledgers.holding(key)) definitions.push(index.histories.of(id).lastTemplate(key)?.object);
  const kind = definitions.map((object) => textAt(object, 'spec.names.kind')).find(Boolean);
  return (other) => parseKey(other).group === group && (kind === undefined || parseKey(other).kind === kind);
}

function stillHolds(at: Place): Wait | undefined {
  const { state, cluster } = at;
  const holds = containerOf(at);
  let leaving: Wait | undefined;
  for (const key of holds ? [...state.index.ledgers.keysFor(cluster.uid)].filter(holds) : []) {
    const { ruling } = rulingOn(state, key, cluster);
    const report = reportOf(state.index, key, cluster)?.value;
    if (ruling?.action === 'remove') {
      if (report?.state !== 'Removed') leaving ??= pending(`it is removed after ${describeKey(key)}, which it holds`);
    } else if (ruling && ruling.say !== 'none' && !ruling.isSettled) {
      return needed(`it holds ${describeKey(key)}, which ${describeSource(ruling.source)} still has there`);
    }
  }
  return leaving;
}

/** Whether the object is a Namespace or a definition that holds something which was left in the cluster on purpose. */
export function holdsKept(state: DeliveryState, key: ObjectKey, cluster: ClusterInfo): boolean {
  const holds = containerOf({ state, key, cluster });
  const prefix = keptKey('', cluster.uid);
  const kept = holds ? [...state.index.stored.list(KEPT + cluster.uid)] : [];
  return kept.some((record) => holds?.(record.key.slice(prefix.length)));
}

/** Why a removal must wait. Taking away the RBAC of a Grant waits for nothing. */
export function obstacleTo(
  at: Place,
  removal: Removal,
  { intents, isBegun }: { intents: readonly Intent[]; isBegun: boolean },
): Wait | undefined {
  if (removal.source.access) return undefined;
  // One that the cluster has begun is called back only for a source that wants the object.
  if (isBegun) return taker(at, intents);
  const wait = handover(at, intents) ?? taker(at, intents);
  if (wait || !deletes(at.key, removal.onRemove)) return wait;
  return restOfRevision(at, removal) ?? stillNamed(at) ?? stillHolds(at);
}
