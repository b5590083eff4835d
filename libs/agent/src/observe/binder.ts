import { parseKey, type ObjectKey } from '@umbra/api';
import type { Client } from '@umbra/client';
import type { Interpreters, Link } from '@umbra/interpreter';
import { groupKindOf, messageOf, type KubeObject } from '@umbra/kube';
import type { Logger } from 'pino';
import type { BoundObject } from '../hub/reporter.js';
import { Owners } from './owners.js';
import { Scan, type Query } from './scan.js';

export type BinderOptions = {
  cluster: Client;
  interpreters(): Interpreters;
  onBound(key: ObjectKey, bound: BoundObject | undefined): void;
  log: Logger;
};

/** A StatefulSet, its claim and that claim's volume are two steps. */
const MAX_DEPTH = 3;
const MAX_BINDINGS = 100;
const RETRY_MS = 5000;
const OWNED_PODS: Link = { apiVersion: 'v1', kind: 'Pod', by: 'owner' };

/** An object that rules are followed from: a delivered one, or one bound to that. */
type Node = { key: ObjectKey; object: KubeObject; parent?: Node; branches: Map<string, Branch> };

/** What one node's links to one kind have led to. Its queries change with the node, and what they found stays until disproved. */
type Branch = { signature: string; scan?: Scan; queries: Query[]; children: Map<ObjectKey, Node> };

const lineOf = (node: Node): Node[] => (node.parent ? [node, ...lineOf(node.parent)] : [node]);

/** Finds what rules bind to delivered objects, and keeps only that. */
export class Binder {
  readonly #options: BinderOptions;
  readonly #owners: Owners;
  readonly #roots = new Map<ObjectKey, Node | undefined>();
  readonly #byKey = new Map<ObjectKey, Set<Node>>();
  readonly #scans = new Map<string, Scan>();
  #podsOf = new Set<ObjectKey>();
  #opening = 0;

  constructor(options: BinderOptions) {
    this.#options = options;
    this.#owners = new Owners(options.cluster);
  }

  /** Whether all that is bound to this object has been found. */
  isResolved(root: ObjectKey): boolean {
    return (
      this.#roots.has(root) && this.#opening === 0 && [...this.#scans.values()].every(({ isCurrent }) => isCurrent)
    );
  }

  setRoot(key: ObjectKey, object: KubeObject | undefined): void {
    const known = this.#roots.get(key);
    if (known && !object) this.#prune(known);
    const node = object && Object.assign(known ?? { key, branches: new Map<string, Branch>() }, { object });
    this.#roots.set(key, node);
    if (node) this.#expand(node);
  }

  /** Lets go of objects that have no order, and of scans that nothing asks about. */
  review(isOrdered: (key: ObjectKey) => boolean): void {
    for (const key of this.#roots.keys()) if (!isOrdered(key) && !this.#roots.get(key)) this.#roots.delete(key);
    for (const [id, scan] of this.#scans)
      if (scan.isEmpty && this.#opening === 0 && this.#scans.delete(id)) scan.stop();
  }

  /** Binds the pods of these delivered objects, whatever the rules say. */
  bindPodsOf(keys: readonly ObjectKey[]): void {
    const [before, after] = [this.#podsOf, new Set(keys)];
    this.#podsOf = after;
    for (const key of [...before, ...after]) {
      const node = before.has(key) === after.has(key) ? undefined : this.#roots.get(key);
      if (node) this.#expand(node);
    }
  }

  rulesChanged(): void {
    for (const node of [...this.#roots.values(), ...[...this.#byKey.values()].flatMap((nodes) => [...nodes])])
      if (node) this.#expand(node);
  }

  stop(): void {
    for (const scan of this.#scans.values()) scan.stop();
  }

  #expand(node: Node): void {
    const onError = (reason: string): void => this.#options.log.debug({ object: node.key, reason }, 'a rule failed');
    const ruled = lineOf(node).length > MAX_DEPTH ? [] : this.#options.interpreters().bound(node.object, onError);
    const links = !node.parent && this.#podsOf.has(node.key) ? [...ruled, OWNED_PODS] : ruled;
    const kinds = new Set(links.map(groupKindOf));
    for (const groupKind of node.branches.keys()) if (!kinds.has(groupKind)) this.#cut(node, groupKind);
    for (const groupKind of kinds) {
      const own = links.filter((link) => groupKindOf(link) === groupKind);
      const signature = JSON.stringify([node.object.metadata.uid, own]);
      const branch = node.branches.get(groupKind) ?? {
        signature: '',
        queries: [],
        children: new Map<ObjectKey, Node>(),
      };
      node.branches.set(groupKind, branch);
      if (branch.signature !== signature) void this.#ask(node, Object.assign(branch, { signature }), own);
    }
  }

  async #ask(node: Node, branch: Branch, links: Link[]): Promise<void> {
    const { cluster, log } = this.#options;
    const { signature } = branch;
    const { apiVersion, kind } = links[0] as Link;
    const isWanted = (): boolean => branch.signature === signature;
    this.#opening++;
    try {
      const { namespaced } = await cluster.resourceOf({ apiVersion, kind });
      // A namespaced resource is bound only within its template's namespace.
      const namespace = namespaced ? parseKey((lineOf(node).at(-1) ?? node).key).namespace : undefined;
      if (!isWanted() || namespace === '') return;
      const id = `${apiVersion} ${kind} ${namespace}`;
      const scan =
        this.#scans.get(id) ?? new Scan({ apiVersion, kind, namespace }, { cluster, owners: this.#owners, log });
      this.#scans.set(id, scan);
      for (const query of branch.queries) branch.scan?.delete(query);
      const onFound = (key: ObjectKey, object: KubeObject | undefined): void => {
        if (object || !branch.queries.some(({ found }) => found.has(key))) this.#setChild(node, branch, key, object);
      };
      branch.scan = scan;
      branch.queries = links.map((link) => ({
        link,
        parentUid: node.object.metadata.uid ?? '',
        found: new Set(branch.children.keys()),
        onFound,
      }));
      for (const query of branch.queries) scan.add(query);
    } catch (error) {
      log.debug({ kind, reason: messageOf(error) }, 'cannot look for bound resources');
      setTimeout(() => isWanted() && void this.#ask(node, branch, links), RETRY_MS).unref();
    } finally {
      this.#opening--;
    }
  }

  #setChild(parent: Node, branch: Branch, key: ObjectKey, object: KubeObject | undefined): void {
    if (lineOf(parent).some((ancestor) => ancestor.key === key)) return;
    const known = branch.children.get(key);
    const nodes = this.#byKey.get(key) ?? new Set<Node>();
    if (object) {
      const child = Object.assign(known ?? { key, parent, branches: new Map<string, Branch>() }, { object });
      branch.children.set(key, child);
      this.#byKey.set(key, nodes.add(child));
      this.#expand(child);
    } else if (known) {
      branch.children.delete(key);
      if (nodes.delete(known) && nodes.size === 0) this.#byKey.delete(key);
      this.#prune(known);
    }
    const lines = [...nodes].map(lineOf).slice(0, MAX_BINDINGS);
    const bindings = lines
      .map((line) => ({ root: line.at(-1)?.key ?? '', parent: line[1]?.key ?? '' }))
      .sort((a, b) => (a.root + a.parent < b.root + b.parent ? -1 : 1));
    const latest = object ?? lines[0]?.[0]?.object;
    this.#options.onBound(
      key,
      latest && { object: latest, bindings, depth: Math.max(...lines.map(({ length }) => length)) },
    );
  }

  #cut(node: Node, groupKind: string): void {
    const branch = node.branches.get(groupKind);
    if (!branch) return;
    node.branches.delete(groupKind);
    branch.signature = '';
    for (const query of branch.queries) branch.scan?.delete(query);
    for (const key of branch.children.keys()) this.#setChild(node, branch, key, undefined);
  }

  #prune(node: Node): void {
    for (const groupKind of node.branches.keys()) this.#cut(node, groupKind);
  }
}
