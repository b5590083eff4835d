import { AUTHENTICATED, describeRefusal, MASTERS, personMay } from '@umbra/access';
import { keyOf, UMBRA_API, type ActionResult, type PlanStatus } from '@umbra/api';
import {
  collectionOf,
  masked,
  type Call,
  type ObjectRecord,
  type Objects,
  type Preview,
  type ReadSource,
  type WatchCache,
} from '@umbra/apiserver';
import { storedKey } from '@umbra/delivery';
import { forbidden, type Json, type JsonObject, type KubeObject, type User } from '@umbra/kube';
import type { Replica } from '../replica.js';

export type Running = Replica & { cache: WatchCache };

/** Someone who uses the hub's API. Each call passes the same rights and admission as one over HTTP. */
export class Caller {
  readonly warnings: string[] = [];
  readonly user: User;
  readonly #replica: () => Running;

  constructor(name: string, replica: () => Running) {
    this.user = { name, groups: name === 'admin' ? [MASTERS, AUTHENTICATED] : [AUTHENTICATED] };
    this.#replica = replica;
  }

  /** A server-side apply, which takes over any conflicting field. */
  async apply(object: KubeObject): Promise<void> {
    const { replica, target } = await this.#begin('patch', object);
    await replica.objects.write(target, { type: 'apply', body: object, force: true });
  }

  async patch(object: KubeObject, patch: JsonObject): Promise<void> {
    const { replica, target } = await this.#begin('patch', object);
    await replica.objects.write({ ...target, manager: 'kubectl-patch' }, { type: 'merge', body: patch });
  }

  /** A PUT. */
  async replace(object: KubeObject): Promise<void> {
    const { replica, target } = await this.#begin('update', object);
    await replica.objects.write({ ...target, manager: 'kubectl-replace' }, { type: 'replace', body: object });
  }

  async delete(object: KubeObject): Promise<void> {
    const { replica, target } = await this.#begin('delete', object);
    await replica.objects.remove(target, {});
  }

  async get(object: KubeObject): Promise<KubeObject | undefined> {
    const { replica, call, target } = await this.#begin('get', object);
    const record = replica.cache.get<ObjectRecord>(storedKey(keyOf(object)));
    const strategy = replica.strategy(target.kind);
    const stored: ReadSource<ObjectRecord> = {
      collection: collectionOf(target.kind.groupKind),
      find: () => record,
      show: (found) => masked(replica.objects.show(found), this.user, strategy),
    };
    const [source] = strategy.sources?.(call, stored) ?? [stored];
    const found = source?.find(target.namespace, target.name);
    return found && source?.show(found);
  }

  /** Reads a subresource, such as `why`. */
  async view(object: KubeObject, name: string, query = ''): Promise<Json | undefined> {
    const { replica, call, target } = await this.#begin('get', object, name);
    const strategy = replica.strategy(call.kind);
    const record =
      strategy.findViewed?.(target.namespace, target.name) ?? replica.cache.get<ObjectRecord>(storedKey(keyOf(object)));
    return record && strategy.views?.[name]?.(record, { ...call, query: new URLSearchParams(query) });
  }

  /** A POST to a subresource, such as `undo`. */
  async act(object: KubeObject, name: string, options: JsonObject = {}, dryRun = false): Promise<ActionResult> {
    const { replica, call } = await this.#begin('create', object, name);
    const action = { key: storedKey(keyOf(object)), options, dryRun };
    return (await replica.strategy(call.kind).actions?.[name]?.(action, call)) as ActionResult;
  }

  async plan(...objects: KubeObject[]): Promise<PlanStatus> {
    const question = { apiVersion: UMBRA_API, kind: 'Plan', metadata: { name: '' }, spec: { objects } };
    const { replica, call } = await this.#begin('create', question);
    const preview: Preview = (manifest) => replica.objects.preview(manifest, this.user);
    return (await replica.strategy(call.kind).answer?.(question, call, preview))?.status as PlanStatus;
  }

  async #begin(
    verb: string,
    { apiVersion, kind: kindName, metadata: { name, namespace = '' } }: KubeObject,
    subresource = '',
  ): Promise<{ replica: Running; call: Call; target: Parameters<Objects['write']>[0] }> {
    const { user } = this;
    const replica = this.#replica();
    await replica.cache.sync();
    const kind = replica.kinds.byType(apiVersion, kindName);
    if (!kind) throw new Error(`the hub serves no ${kindName}`);
    const { group, version, plural: resource } = kind;
    const info = { isResource: true, verb, group, version, resource, subresource, namespace, name, path: '' };
    if (!personMay(replica.informer.requestState(), user, info, { family: 'hub' }))
      throw forbidden(describeRefusal(user, info, undefined));
    const warn = (text: string): void => void this.warnings.push(text);
    const options = { subresource: undefined, manager: 'kubectl', dryRun: false, fieldValidation: 'Strict' } as const;
    return {
      replica,
      call: {
        user,
        info,
        kind,
        warn,
        cluster: undefined,
        query: new URLSearchParams(),
        authorize: () => undefined,
        signal: new AbortController().signal,
      },
      target: { ...options, kind, namespace, name, user, warn },
    };
  }
}
