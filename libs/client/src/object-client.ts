import { CLUSTERNET_API, LABEL, UMBRA_API } from '@umbra/api';
import type * as Api from '@umbra/api';
import type { KubeObject } from '@umbra/kube';
import { Discovery, refOf } from './discovery.js';
import { listPages, type WireList } from './list.js';
import type * as R from './revision-types.js';
import type * as T from './types.js';
import { resumingWatch } from './watch.js';
import type { Wire } from './wire.js';

const PATCH_TYPES = {
  merge: 'application/merge-patch+json',
  json: 'application/json-patch+json',
  strategic: 'application/strategic-merge-patch+json',
  apply: 'application/apply-patch+yaml',
};

/** The part of `Client` that reads and writes objects. It needs nothing of Node's, so the console runs it too. */
export class ObjectClient {
  readonly #wire: Wire;
  readonly #discovery: Discovery;

  constructor(wire: Wire) {
    this.#wire = wire;
    this.#discovery = new Discovery(wire);
  }

  /** The namespace of references that name none: the context's, the pod's own, or `default`. */
  get namespace(): string {
    return this.#wire.namespace ?? 'default';
  }

  /** Throws a 404 with the reason `UnknownKind` if the server has no such kind. */
  resourceOf(type: T.ObjectType, options?: T.CallOptions): Promise<T.Resource> {
    return this.#discovery.resourceOf(type, options);
  }

  async get<O = KubeObject>(target: T.Target, options: T.GetOptions = {}): Promise<O> {
    return this.request({ ...options, path: await this.pathOf(target, options) });
  }

  /** Every match, however many pages that takes. */
  async list<O = KubeObject>(collection: T.Collection, options: T.ListOptions = {}): Promise<T.ObjectList<O>> {
    const pages: T.ObjectList<O>[] = [];
    for await (const page of this.pages<O>(collection, options)) pages.push(page);
    return { items: pages.flatMap((page) => page.items), resourceVersion: pages[0]?.resourceVersion ?? '' };
  }

  async *pages<O = KubeObject>(collection: T.Collection, options: T.ListOptions = {}): AsyncGenerator<T.ObjectList<O>> {
    const path = await this.#discovery.collectionPath(collection, options);
    yield* listPages(this.#wire, { ...collection, path }, options) as AsyncGenerator<T.ObjectList<O>>;
  }

  /** Goes on through lost connections and expired versions until `signal` aborts. Throws if it is refused. */
  watch<O = KubeObject>(collection: T.Collection, options: T.WatchOptions = {}): AsyncGenerator<T.WatchEvent<O>> {
    const api = { wire: this.#wire, discovery: this.#discovery };
    return resumingWatch(api, collection, options) as AsyncGenerator<T.WatchEvent<O>>;
  }

  async create<O extends T.Manifest>(object: O, options: T.WriteOptions = {}): Promise<O & KubeObject> {
    const path = await this.#discovery.collectionPath(refOf(object, this.namespace), options);
    return this.request({ ...options, method: 'POST', path, query: writeQuery(options), body: object });
  }

  async update<O extends T.Manifest>(object: O, options: T.WriteOptions = {}): Promise<O & KubeObject> {
    const path = await this.pathOf(object, options);
    return this.request({ ...options, method: 'PUT', path, query: writeQuery(options), body: object });
  }

  updateStatus<O extends T.Manifest>(object: O, options: T.WriteOptions = {}): Promise<O & KubeObject> {
    return this.update(object, { ...options, subresource: 'status' });
  }

  async patch<O = KubeObject>(target: T.Target, body: object, options: T.PatchOptions = {}): Promise<O> {
    const path = await this.pathOf(target, options);
    const headers = { ...options.headers, 'content-type': PATCH_TYPES[options.type ?? 'merge'] };
    return this.request({ ...options, method: 'PATCH', path, query: writeQuery(options), headers, body });
  }

  /** Server-side apply. */
  async apply<O extends T.Manifest>(object: O, options: T.ApplyOptions): Promise<O & KubeObject> {
    const path = await this.pathOf(object, options);
    const headers = { ...options.headers, 'content-type': PATCH_TYPES.apply };
    const query = { ...writeQuery(options), force: options.force };
    return this.request({ ...options, method: 'PATCH', path, query, headers, body: toYamlSafeJson(object) });
  }

  /** Resolves to a Status or to the object, which may be waiting for its finalizers. */
  async delete(target: T.Target, options: T.DeleteOptions = {}): Promise<KubeObject> {
    const path = await this.pathOf(target, options);
    return this.request({ ...options, method: 'DELETE', path, body: deleteOptions(options) });
  }

  getScale(target: T.Target, options: T.CallOptions = {}): Promise<T.Scale> {
    return this.get(target, { ...options, subresource: 'scale' });
  }

  scale(target: T.Target, replicas: number, options: T.WriteOptions = {}): Promise<T.Scale> {
    return this.patch(target, { spec: { replicas } }, { ...options, subresource: 'scale' });
  }

  /** On the hub: a template as each cluster last reported it. */
  reports<O = KubeObject>(template: T.Target, options: T.CallOptions = {}): Promise<T.ObjectList<O>> {
    return this.#listUnder(template, { ...options, subresource: 'reports' });
  }

  /** On the hub: what is bound to a template in the clusters, such as a claim's volumes. */
  bound<O = KubeObject>(template: T.Target, options: T.CallOptions = {}): Promise<T.ObjectList<O>> {
    return this.#listUnder(template, { ...options, subresource: 'bound' });
  }

  /** On the hub: the Revisions that a Subscription keeps, the oldest first. */
  async revisions(subscription: R.SubscriptionTarget, options: T.CallOptions = {}): Promise<T.ObjectList<R.Revision>> {
    const list = await this.#listOwned<Api.Revision>('Revision', subscription, options);
    return { ...list, items: list.items.sort((a, b) => a.spec.revision - b.spec.revision) };
  }

  /** On the hub: how far each of a Subscription's clusters has got, and which Revision it is at. */
  deliveries(subscription: R.SubscriptionTarget, options: T.CallOptions = {}): Promise<T.ObjectList<R.Delivery>> {
    return this.#listOwned<Api.Delivery>('Delivery', subscription, options);
  }

  /** On the hub: how one of a Subscription's Revisions differs from the one before. */
  async revisionDiff(
    subscription: R.SubscriptionTarget,
    revision: number,
    options: T.CallOptions = {},
  ): Promise<R.RevisionDiff> {
    const { name, namespace } = this.#subscriptionRef(subscription);
    const target = { apiVersion: UMBRA_API, kind: 'Revision', namespace, name: `${name}.${revision}` };
    return this.get<Api.RevisionDiff>(target, { ...options, subresource: 'diff' });
  }

  /** On the hub: how two clusters differ in what a Subscription sends them. */
  async compare(
    subscription: R.SubscriptionTarget,
    clusters: [string, string],
    options: T.CallOptions = {},
  ): Promise<R.Comparison> {
    const path = await this.pathOf(this.#subscriptionRef(subscription), { ...options, subresource: 'compare' });
    return this.request<Api.Comparison>({ ...options, path, query: { cluster: clusters } });
  }

  /** On the hub: returns a Subscription's clusters to an earlier Revision, and rejects the newer. */
  async undo(subscription: R.SubscriptionTarget, options: R.UndoOptions = {}): Promise<R.ActionResult> {
    const body: Api.UndoOptions = { toRevision: options.toRevision };
    return this.#act(this.#subscriptionRef(subscription), body, { ...options, subresource: 'undo' });
  }

  /** On the hub: lets a Revision into a wave or, with no `wave`, sends on your rights what its authors could not. */
  async promote(subscription: R.SubscriptionTarget, options: R.PromoteOptions = {}): Promise<R.ActionResult> {
    const body: Api.PromoteOptions = { wave: options.wave, revision: options.revision, force: options.force };
    return this.#act(this.#subscriptionRef(subscription), body, { ...options, subresource: 'promote' });
  }

  /** On the hub: makes you the owner of a Subscription, or the author of a template or an override. */
  chown(target: T.Target, options: R.ActionOptions = {}): Promise<R.ActionResult> {
    return this.#act(target, {}, { ...options, subresource: 'chown' });
  }

  /** Any call that answers in JSON. */
  request<R = unknown>(options: T.RequestOptions): Promise<R> {
    return this.#wire.json(options);
  }

  /** Any call that answers in text, such as `/metrics`. */
  text(options: T.RequestOptions): Promise<string> {
    return this.#wire.text(options);
  }

  /** The path of an object or a subresource, for `request` and `text`. */
  pathOf(target: T.Target, options: T.GetOptions = {}): Promise<string> {
    return this.#discovery.objectPath(refOf(target, this.namespace), options);
  }

  #subscriptionRef(subscription: R.SubscriptionTarget): T.Ref {
    return refOf({ ...subscription, apiVersion: CLUSTERNET_API, kind: 'Subscription' }, this.namespace);
  }

  /** Selects by UID, so that nothing of an earlier Subscription of the same name is listed. */
  async #listOwned<O>(kind: string, owner: R.SubscriptionTarget, options: T.CallOptions): Promise<T.ObjectList<O>> {
    const ref = this.#subscriptionRef(owner);
    const uid = (owner as Partial<KubeObject>).metadata?.uid ?? (await this.get(ref, options)).metadata.uid;
    const labelSelector = `${LABEL.subscription}=${uid}`;
    return this.list<O>({ apiVersion: UMBRA_API, kind, namespace: ref.namespace }, { ...options, labelSelector });
  }

  async #act(target: T.Target, body: object, options: T.WriteOptions): Promise<Api.ActionResult> {
    const path = await this.pathOf(target, options);
    return this.request({ ...options, method: 'POST', path, query: writeQuery(options), body });
  }

  async #listUnder<O>(target: T.Target, options: T.GetOptions): Promise<T.ObjectList<O>> {
    const { items, metadata } = await this.get<WireList>(target, options);
    return { items: (items ?? []) as O[], resourceVersion: metadata?.resourceVersion ?? '' };
  }
}

/** An API server reads an apply as YAML, which forbids some characters that JSON leaves bare, and folds others away. */
function toYamlSafeJson(object: object): string {
  return JSON.stringify(object).replace(
    /[\u007f-\u009f\u2028\u2029\ufeff\ufffe\uffff]/g,
    (character) => `\\u${character.charCodeAt(0).toString(16).padStart(4, '0')}`,
  );
}

function writeQuery({ fieldManager, fieldValidation, dryRun }: T.WriteOptions): T.Query {
  return { fieldManager, fieldValidation, dryRun: dryRun ? 'All' : undefined };
}

export function deleteOptions({
  uid,
  resourceVersion,
  propagationPolicy,
  gracePeriodSeconds,
  dryRun,
}: T.DeleteOptions): object {
  const preconditions = uid === undefined && resourceVersion === undefined ? undefined : { uid, resourceVersion };
  const choices = { preconditions, propagationPolicy, gracePeriodSeconds, dryRun: dryRun ? ['All'] : undefined };
  return { apiVersion: 'v1', kind: 'DeleteOptions', ...choices };
}
