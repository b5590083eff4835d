import {
  badRequest,
  groupKindOf,
  hasCode,
  invalid,
  notFound,
  StatusError,
  validateObject,
  withDefaults,
  withValueAt,
  type Kind,
  type KubeObject,
  type Steps,
  type User,
} from '@umbra/kube';
import { inSlice, inSlices } from '@umbra/runtime';
import type { WatchCache } from './cache/watch-cache.js';
import { CRD, type Kinds } from './kinds.js';
import { observe } from './observe.js';
import { OBJECTS, recordKey, type Cached, type ObjectRecord, type Observed } from './record.js';
import { inVersion, masked, showRecord } from './show.js';
import type { Admission, Strategy, Write } from './strategy.js';
import { checkContainers } from './write/containers.js';
import { newCauses } from './write/decode.js';
import { terminating, type DeleteOptions } from './write/deletion.js';
import { liveIn, proposeNew, proposeUpdate, type Proposal } from './write/propose.js';
import { checkPreconditions, objectError, writeConflict, type Change, type Target } from './write/request.js';
import { generateName, isSameRecord, nextRecord, stamp } from './write/stamp.js';

const NAME_ATTEMPTS = 8;

type Stored = Cached<ObjectRecord>;
type Plan = { record: ObjectRecord; admission: Admission };

export type Written = { object: KubeObject; created: boolean };
export type Deleted = { object: KubeObject; gone: boolean };

export interface ObjectsOptions {
  cache: WatchCache;
  kinds: Kinds;
  strategy: (kind: Kind) => Strategy;
}

function targetOf(kind: Kind, { namespace, name }: { namespace?: string; name: string }, user: User): Target {
  const home = kind.namespaced ? namespace || 'default' : '';
  const options = { manager: 'umbra', dryRun: false, fieldValidation: 'Ignore', warn: () => undefined } as const;
  return { kind, namespace: home, name, subresource: undefined, user, ...options };
}

const keyIn = ({ kind, namespace, name }: Target): string => recordKey(kind.groupKind, namespace, name);

/** Reads and writes API objects. Callers over HTTP and the hub's own controllers pass the same checks. */
export class Objects {
  readonly #cache: WatchCache;
  readonly #kinds: Kinds;
  readonly #strategy: (kind: Kind) => Strategy;
  readonly #shown = new WeakMap<Stored, { kind: Kind; object: KubeObject }>();

  constructor({ cache, kinds, strategy }: ObjectsOptions) {
    this.#cache = cache;
    this.#kinds = kinds;
    this.#strategy = strategy;
  }

  /** The object as a read gives it, in the version it was written in. The same record gives the same object, unless amended. */
  show(record: Stored): KubeObject {
    const { object } = record.value;
    const kind = this.#kindOf(object);
    if (!kind) return withValueAt(object, ['metadata', 'resourceVersion'], String(record.revision));
    let shown = this.#shown.get(record);
    if (shown?.kind !== kind) {
      shown = { kind, object: showRecord(record.value, record.revision, kind, this.#strategy(kind)) };
      this.#shown.set(record, shown);
    }
    return this.#strategy(kind).amend?.(shown.object, record.value) ?? shown.object;
  }

  async create(object: KubeObject, user: User, { dryRun = false } = {}): Promise<KubeObject> {
    const target = { ...targetOf(this.#served(object), object.metadata, user), name: '', dryRun };
    return (await this.write(target, { type: 'create', body: object })).object;
  }

  /** `edit` gets the authored form, perhaps more than once, and returns nothing to leave it be. */
  async edit(key: string, user: User, edit: (object: KubeObject) => KubeObject | undefined): Promise<KubeObject> {
    return (await this.write(this.#targetAt(key, user), { type: 'edit', edit })).object;
  }

  async delete(key: string, user: User, options: DeleteOptions = {}): Promise<void> {
    await this.remove(this.#targetAt(key, user), options);
  }

  /** Records what controllers have found out. It is no author's write, so it fails no precondition. */
  observe(key: string, uid: string, change: (observed: Observed | undefined) => Observed | undefined): Promise<void> {
    return observe(this.#cache, key, uid, change);
  }

  /**
   * What `kubectl apply --server-side --force-conflicts` would store, even in a namespace that is yet to be made. With
   * `replace`, an object that exists is replaced instead.
   */
  async preview(manifest: KubeObject, user: User, replace = false): Promise<{ key: string; record: ObjectRecord }> {
    const target = {
      ...targetOf(this.#served(manifest), manifest.metadata, user),
      manager: 'kubectl',
      dryRun: true,
    };
    const key = keyIn(target);
    const change = { type: 'apply', body: manifest, force: true } as const;
    const current = this.#cache.get<ObjectRecord>(key);
    const body = { ...manifest, metadata: { resourceVersion: String(current?.revision), ...manifest.metadata } };
    const plan = current
      ? this.#planUpdate(target, replace ? { type: 'replace', body } : change, current)
      : this.#plan(target, await inSlices(proposeNew(target, change)), undefined);
    return { key, record: (await plan).record };
  }

  /** A create, replace, patch or apply. For a create, the target's name is empty and the body gives it. */
  async write(target: Target, change: Change): Promise<Written> {
    if (change.type === 'create') return this.#create(target, await inSlices(proposeNew(target, change)));
    return this.#commit(target, async (current) => {
      if (current) return this.#planUpdate(target, change, current);
      if (change.type !== 'apply' || target.subresource) throw notFound(target.kind, target.name);
      change.beforeCreate?.();
      const proposal = await inSlices(proposeNew(target, change));
      if (proposal.preconditions.uid)
        throw writeConflict(target, 'the configuration has a uid, but no such object exists');
      checkContainers(this.#cache, target);
      return this.#plan(target, proposal, undefined);
    });
  }

  /** A delete. An object with finalizers is marked, and goes when the last is removed. */
  async remove(target: Target, options: DeleteOptions): Promise<Deleted> {
    let gone = false;
    const decide = async (current: Stored | undefined): Promise<Plan> => {
      if (!current) throw notFound(target.kind, target.name);
      checkPreconditions(target, current, options.preconditions ?? {});
      const previous = current.value;
      const admission = await this.#admit(target, {
        operation: 'delete',
        object: previous.object,
        status: undefined,
        previous,
      });
      const held = terminating(admission.object ?? previous.object, target.kind, options);
      gone = !held;
      return { record: nextRecord(previous, held ?? previous.object, target.user, admission), admission };
    };
    const { object } = await this.#commit(target, decide, () => gone);
    return { object, gone };
  }

  async #create(request: Target, { object, preconditions }: Proposal): Promise<Written> {
    if (preconditions.resourceVersion) throw badRequest('resourceVersion should not be set on objects to be created');
    const prefix = object.metadata.name === '' ? object.metadata.generateName : undefined;
    for (let attempt = 1; ; attempt++) {
      const target = { ...request, name: prefix ? generateName(prefix) : object.metadata.name };
      const proposal = { object: withValueAt(object, ['metadata', 'name'], target.name), preconditions };
      try {
        return await this.#commit(target, async (current) => {
          checkContainers(this.#cache, target);
          if (!current) return this.#plan(target, proposal, undefined);
          this.#validate(target, stamp(proposal.object, undefined), undefined);
          const state = current.value.object.metadata.deletionTimestamp ? 'object is being deleted: ' : '';
          throw objectError(409, 'AlreadyExists', target, (subject) => `${state}${subject} already exists`);
        });
      } catch (error) {
        if (!prefix || attempt === NAME_ATTEMPTS || !hasCode(error, 409) || error.reason !== 'AlreadyExists')
          throw error;
      }
    }
  }

  /** Stores what `decide` plans, unless this is a dry run or nothing changes, and gives the reply. */
  async #commit(
    target: Target,
    decide: (current: Stored | undefined) => Promise<Plan>,
    isGone = isFinalized,
  ): Promise<Written> {
    let last: (Plan & { current: Stored | undefined }) | undefined;
    const stored = await this.#cache.update<ObjectRecord>(keyIn(target), async (current) => {
      last = { ...(await decide(current)), current };
      if (target.dryRun) return undefined;
      if (isGone(last.record)) return null;
      const { record } = last;
      return current && (await inSlice(() => isSameRecord(record, current.value))) ? undefined : record;
    });
    const { record, admission, current } = last as NonNullable<typeof last>;
    const kind = this.#kindOf(record.object) ?? target.kind;
    const shown =
      stored && !target.dryRun ? this.show(stored) : showRecord(record, current?.revision, kind, this.#strategy(kind));
    const object = inVersion(masked(shown, target.user, this.#strategy(kind)), target.kind);
    return { object: admission.reveal?.(object) ?? object, created: !current };
  }

  async #planUpdate(request: Target, change: Change, current: Stored): Promise<Plan> {
    const previous = current.value;
    const own = this.#kindOf(previous.object) ?? request.kind;
    // With no way to convert, a patch can only be read in the version that the object was written in.
    const inOwnVersion = !request.kind.convert && change.type !== 'replace' && change.type !== 'apply';
    const target = inOwnVersion ? { ...request, kind: own } : request;
    const stored = withValueAt(previous.object, ['metadata', 'resourceVersion'], String(current.revision));
    const convertBack = (object: KubeObject): KubeObject => ({
      ...(own.convert?.(object) ?? object),
      apiVersion: stored.apiVersion,
    });
    const strategy = this.#strategy(target.kind);
    const visible = {
      stored: masked(stored, target.user, strategy),
      shown: masked(this.show(current), target.user, strategy),
    };
    const live = liveIn(target, change, visible, convertBack);
    if ((change.type === 'json' || change.type === 'strategic') && !target.subresource && strategy.rewritePatch)
      change = { type: change.type, body: strategy.rewritePatch(change.type, change.body, previous) };
    const proposal = await inSlices(proposeUpdate(target, change, live, strategy));
    checkPreconditions(target, current, proposal.preconditions);
    if (change.type === 'edit' && proposal.object === live.stored) return { record: previous, admission: {} };
    if (visible.stored === stored) return this.#plan(target, proposal, previous);
    const object = strategy.unmask?.(proposal.object, stored, target.user);
    if (!object)
      throw objectError(403, 'Forbidden', target, (subject) => `${subject} is forbidden: part of it is masked`);
    return this.#plan(target, { ...proposal, object }, previous);
  }

  async #plan(
    target: Target,
    { object: proposed, status, preconditions }: Proposal,
    previous: ObjectRecord | undefined,
  ): Promise<Plan> {
    let object = await inSlices(this.#checked(target, proposed, previous?.object));
    const admission = await this.#admit(target, {
      operation: previous ? 'update' : 'create',
      object,
      status,
      previous,
      sentMetadata: previous ? undefined : preconditions,
    });
    if (admission.object) {
      const { generation } = stamp(admission.object, previous?.object).metadata;
      object = withValueAt(admission.object, ['metadata', 'generation'], generation);
    }
    if (target.subresource === 'status')
      object = withValueAt(object, ['metadata', 'generation'], previous?.object.metadata.generation);
    const added = { ...admission, status: admission.status ?? status };
    return { record: await inSlice(() => nextRecord(previous, object, target.user, added)), admission };
  }

  /** The proposed object with the server's metadata, in the version that it is stored in, if it is valid. */
  *#checked(target: Target, proposed: KubeObject, before: KubeObject | undefined): Steps<KubeObject> {
    const object = stamp(proposed, before);
    const storage = target.kind.storedAs && this.#kinds.byType(target.kind.storedAs, target.kind.kind);
    yield;
    this.#validate(target, object, before && storage ? target.kind.convert?.(before) : before);
    return storage ? stamp(storage.convert?.(proposed) ?? proposed, before) : object;
  }

  #validate({ kind, name }: Target, object: KubeObject, previous: KubeObject | undefined): void {
    const filled = withDefaults(object, kind.schema);
    const before = previous && withDefaults(previous, kind.schema);
    // A schema can tighten under an object. What was wrong before does not block a change, such as its finalizer's.
    const earlier = (): ReturnType<typeof validateObject> =>
      before?.apiVersion === kind.apiVersion ? validateObject(before, undefined, kind) : [];
    const rules = this.#strategy(kind).isReplaceable?.(object)
      ? { ...kind, validate: () => kind.validate?.(filled, undefined) ?? [] }
      : kind;
    let causes = newCauses(validateObject(filled, before, rules), earlier);
    if (causes.length === 0 && kind.groupKind === CRD) causes = this.#kinds.clashes(filled);
    if (causes.length > 0) throw invalid(kind, name, causes);
  }

  async #admit(
    target: Target,
    write: Pick<Write, 'operation' | 'object' | 'status' | 'previous' | 'sentMetadata'>,
  ): Promise<Admission> {
    const { kind, user, dryRun, subresource } = target;
    const warn = (text: string): void => target.warn(text);
    return (await this.#strategy(kind).admit?.({ ...write, kind, user, dryRun, subresource, warn })) ?? {};
  }

  #kindOf(object: KubeObject): Kind | undefined {
    return this.#kinds.byType(object.apiVersion, object.kind) ?? this.#kinds.byGroupKind(groupKindOf(object));
  }

  #served({ apiVersion, kind }: KubeObject): Kind {
    const served = this.#kinds.byType(apiVersion, kind);
    if (!served) throw badRequest(`the hub serves no kind ${JSON.stringify(kind)} in ${JSON.stringify(apiVersion)}`);
    return served;
  }

  #targetAt(key: string, user: User): Target {
    const [groupKind = '', namespace, name = ''] = key.slice(OBJECTS.length).split('/');
    const object = this.#cache.get<ObjectRecord>(key)?.value.object;
    const kind = object ? this.#kindOf(object) : this.#kinds.byGroupKind(groupKind);
    if (!kind) throw new StatusError(404, 'NotFound', `the hub serves no kind ${groupKind}`);
    return targetOf(kind, { namespace, name }, user);
  }
}

function isFinalized({ object: { metadata } }: ObjectRecord): boolean {
  return metadata.deletionTimestamp !== undefined && !metadata.finalizers?.length;
}
