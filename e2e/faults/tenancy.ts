import { LABEL } from '@umbra/api';
import type { Client } from '@umbra/client';
import { textAt } from '@umbra/interpreter';
import { hasCode, type KubeObject } from '@umbra/kube';
import { applyAll, configMap, find, grant, logIn, namespace, subscription, until } from '../harness/index.js';
import type { Random } from './random.js';
import type { Rig, Site } from './rig.js';

/** Every run starts with these in order, so that a short one has them too. */
const MOVES = ['undo', 'tenant edit', 'promote', 'tenant delete', 'edit'] as const;
type Move = (typeof MOVES)[number];

const ABSENT = 'nothing';
const PATIENCE = { timeoutMs: 120_000 };
const QUICK = { timeoutMs: 1500 };

const RELEASED = { release: 'yes' };
const template = (version = ''): KubeObject => configMap('shared/settings', { version }, { labels: RELEASED });
const versionOf = (object: KubeObject | undefined): string => textAt(object, 'data.version') ?? ABSENT;
const SUBSCRIPTION = subscription('shared/app', [
  { apiVersion: 'v1', kind: 'ConfigMap', labelSelector: { matchLabels: RELEASED } },
]);

/** A request that failed may or may not have happened, so it is made again. `doneCode` is how a repeat is refused. */
async function insist(what: string, request: () => Promise<unknown>, doneCode = 0): Promise<void> {
  const attempt = (): Promise<boolean> =>
    request().then(
      () => true,
      (error: unknown) => hasCode(error, doneCode) || Promise.reject(error as Error),
    );
  await until(`the hub to take ${what}`, attempt, PATIENCE);
}

/**
 * A template that an administrator sends to every cluster, and that a tenant of the first cluster may also write.
 * Each move waits until the clusters have followed it, so a cluster may only ever have the version before or after it.
 */
export class Tenancy {
  readonly moves: Move[] = [];
  readonly #admin: Client;
  readonly #tenant: Client;
  readonly #sites: readonly Site[];
  /** For each cluster, all that it has been told to have, in order, and the position of the last that it reached. */
  readonly #courses: Map<Site, { versions: string[]; reached: number; uid?: string }>;
  #written = 0;

  private constructor({ hub, sites }: Rig, tenant: Client) {
    this.#admin = hub.client;
    this.#tenant = tenant;
    this.#sites = sites;
    this.#courses = new Map(sites.map((site) => [site, { versions: [ABSENT], reached: 0 }]));
  }

  static async start(rig: Rig): Promise<Tenancy> {
    const clusterSelector = { matchLabels: { [LABEL.clusterName]: rig.sites[0]?.name } };
    const rights = grant('tenant', 'tenant', { role: 'edit', namespaces: ['shared'], clusterSelector });
    await applyAll(rig.hub, namespace('shared'), rights, SUBSCRIPTION);
    const tenancy = new Tenancy(rig, (await logIn(rig.hub, 'tenant')).client);
    await tenancy.#edit('admin');
    return tenancy;
  }

  async act(random: Random): Promise<void> {
    const move = MOVES[this.moves.length] ?? random.pick(MOVES);
    this.moves.push(move);
    if (move === 'edit') await this.#edit('admin');
    else if (move === 'tenant edit') await this.#edit('tenant');
    else if (move === 'undo') await this.#undo();
    else if (move === 'promote') await this.#promote();
    else await this.#delete();
  }

  /** Gives the promises that are broken now. */
  async check(): Promise<string[]> {
    const broken: string[] = [];
    for (const [site, course] of this.#courses) {
      const { reached, uid } = course;
      const live = await site.client
        .get(template(), QUICK)
        .catch((error: unknown) => (hasCode(error, 404) ? undefined : null));
      if (live === null) continue;
      const allowed = course.versions.slice(reached);
      if (!allowed.includes(versionOf(live)))
        broken.push(`${site.name} has ${versionOf(live)}, and may only have ${allowed.join(' or ')}`);
      if (site !== this.#sites[0] && uid !== undefined && live?.metadata.uid !== uid)
        broken.push(`it was deleted from ${site.name}, where the tenant has no rights`);
      course.uid = live?.metadata.uid;
    }
    return broken.map((fault) => `after ${this.moves.slice(-3).join(', ')}: ${fault}`);
  }

  async #edit(author: 'admin' | 'tenant'): Promise<string> {
    const version = `${author}-${++this.#written}`;
    const [client, sites] = author === 'admin' ? [this.#admin, this.#sites] : [this.#tenant, this.#sites.slice(0, 1)];
    const write = (): Promise<unknown> => client.apply(template(version), { fieldManager: 'faults', force: true });
    await this.#bring(sites, version, () => insist(version, write));
    return version;
  }

  async #undo(): Promise<void> {
    const good = await this.#edit('admin');
    const toRevision = await this.#revisionOf(good);
    await this.#edit('admin');
    await this.#bring(this.#sites, good, () =>
      insist('an undo', () => this.#admin.undo(SUBSCRIPTION, { toRevision }), 409),
    );
  }

  async #promote(): Promise<void> {
    const version = await this.#edit('tenant');
    await this.#bring(this.#sites, version, () => insist('a promotion', () => this.#admin.promote(SUBSCRIPTION)));
  }

  /** The hub refuses to let the tenant delete a template that a feed selects, so its label goes first. */
  #delete(): Promise<void> {
    const unlabel = { metadata: { labels: { release: null } } };
    return this.#bring(this.#sites.slice(0, 1), ABSENT, async () => {
      await insist('the removal of a label', () => this.#tenant.patch(template(), unlabel), 404);
      await insist('a deletion', () => this.#tenant.delete(template()), 404);
    });
  }

  #revisionOf(version: string): Promise<number> {
    const latest = async (): Promise<number | false> => {
      const number = (await this.#admin.revisions(SUBSCRIPTION)).items.at(-1)?.spec.revision ?? 0;
      const { changes } = await this.#admin.revisionDiff(SUBSCRIPTION, number);
      return changes.some(({ after }) => versionOf(after) === version) && number;
    };
    return until(`a Revision of ${version}`, latest, PATIENCE);
  }

  /** Makes a request, and waits until it has brought these clusters to a version. */
  async #bring(sites: readonly Site[], version: string, request: () => Promise<void>): Promise<void> {
    const courses = [...this.#courses].filter(([site]) => sites.includes(site));
    for (const [, { versions }] of courses) versions.push(version);
    await request();
    for (const [site, course] of courses) {
      const what = `${site.name} to have ${version}, after ${this.moves.slice(-3).join(', ')}`;
      await until(what, async () => versionOf(await find(site, template())) === version, PATIENCE);
      course.reached = course.versions.length - 1;
    }
  }
}
