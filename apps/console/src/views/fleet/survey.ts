import { LABEL, type Cluster, type Subscription } from '@umbra/api';
import type { Delivery } from '@umbra/client/portable';
import { causeIn, conditionOf } from '@umbra/overview';
import {
  clusterStanding,
  deliveryStanding,
  subscriptionStanding,
  TONE_NAMES,
  TONES,
  worse,
  type Standing,
  type Tone,
} from '../../data/standing.js';

export type Tile = Standing & { cluster: Cluster; name: string };
export type Cell = Standing & { delivery: Delivery };
/** A Subscription, with how it stands in each of its clusters, by name. */
export type Row = Standing & { subscription: Subscription; cells: Map<string, Cell> };
export type Survey = { tiles: Tile[]; rows: Row[] };
export type Group = { name: string; tiles: Tile[] };

export const worstFirst = (a: Standing, b: Standing): number => TONES.indexOf(a.tone) - TONES.indexOf(b.tone);

/** How everything stands, the worst first. A cluster that is Ready is as well as the worst that it runs. */
export function surveyOf(clusters: Cluster[], subscriptions: Subscription[], deliveries: Delivery[]): Survey {
  const rows = new Map<string | undefined, Row>(
    subscriptions.map((subscription) => [
      subscription.metadata.uid,
      { ...subscriptionStanding(subscription), subscription, cells: new Map() },
    ]),
  );
  const worst = new Map<string, Tone>();
  for (const delivery of deliveries) {
    const row = rows.get(delivery.metadata.labels?.[LABEL.subscription]);
    if (!row) continue;
    const { cluster } = delivery.spec;
    const cell = { ...deliveryStanding(delivery, row.subscription.status?.waves), delivery };
    row.cells.set(cluster, cell);
    worst.set(cluster, worse(worst.get(cluster) ?? 'healthy', cell.tone));
  }
  const tiles = clusters.map((cluster): Tile => {
    const { name } = cluster.metadata;
    const [own, tone = 'healthy'] = [clusterStanding(cluster), worst.get(name)];
    return {
      ...(own.tone === 'healthy' && tone !== 'healthy' ? { tone, label: TONE_NAMES[tone] } : own),
      cluster,
      name,
    };
  });
  return { tiles: tiles.sort(worstFirst), rows: [...rows.values()].sort(worstFirst) };
}

export type Trouble = Standing & ({ cluster: string } | { subscription: Subscription });

/** One line for each cause. A cluster that is offline is not listed again under each of its Subscriptions. */
export function troublesOf({ tiles, rows }: Survey): Trouble[] {
  const ofSubscriptions = rows.flatMap(({ subscription, cells, ...own }): Trouble[] => {
    const failing = [...cells.values()].filter(({ tone }) => tone === 'failing');
    const [first] = failing;
    const { reason = '', message } = conditionOf(subscription, 'RolledOut') ?? {};
    const stopped = ['Halted', 'Undone'].includes(reason) ? { label: reason, cause: message } : undefined;
    const standing = stopped ?? (own.tone === 'failing' ? own : first);
    if (!standing) return [];
    const detail = causeIn(failing.map(({ delivery }) => delivery));
    const cause = [
      (stopped ?? !detail) && standing.cause,
      detail,
      detail && failing.length > 1 && `(${failing.length} clusters fail)`,
    ];
    return [{ tone: 'failing', label: standing.label, cause: cause.filter(Boolean).join(' '), subscription }];
  });
  const ofClusters = tiles.flatMap(({ cluster, name }): Trouble[] => {
    const standing = clusterStanding(cluster);
    return standing.tone === 'failing' || standing.tone === 'offline' ? [{ ...standing, cluster: name }] : [];
  });
  return [...ofSubscriptions, ...ofClusters];
}

/** Every word of the filter must be in a name or a label. A word with `=` must be a whole label. */
export function matcherOf(filter: string): (object: Cluster | Subscription) => boolean {
  const words = filter.toLowerCase().split(/\s+/).filter(Boolean);
  if (words.length === 0) return () => true;
  return ({ metadata: { namespace = '', name, labels = {} } }) => {
    const pairs = Object.entries(labels).flatMap(([key, value]) =>
      key === LABEL.clusterId ? [] : `${key}=${value}`.toLowerCase(),
    );
    const texts = [`${namespace}/${name}`, ...pairs.filter((pair) => !pair.startsWith(LABEL.clusterName))];
    return words.every((word) =>
      word.includes('=') ? pairs.includes(word) : texts.some((text) => text.includes(word)),
    );
  };
}

/** The labels to group by, with those that most clusters have first. */
export function labelKeysOf(clusters: Cluster[]): string[] {
  const counts = new Map<string, number>();
  for (const { metadata } of clusters)
    for (const key of Object.keys(metadata.labels ?? {})) counts.set(key, (counts.get(key) ?? 0) + 1);
  for (const own of [LABEL.clusterId, LABEL.clusterName]) counts.delete(own);
  return [...counts].sort(([a, inA], [b, inB]) => inB - inA || a.localeCompare(b)).map(([key]) => key);
}

export function groupsOf(tiles: Tile[], key: string): Group[] {
  const groups = new Map<string, Tile[]>();
  for (const tile of tiles) {
    const labels = tile.cluster.metadata.labels ?? {};
    const name = key === '' ? 'All clusters' : Object.hasOwn(labels, key) ? `${key}=${labels[key]}` : `No ${key}`;
    groups
      .set(name, groups.get(name) ?? [])
      .get(name)
      ?.push(tile);
  }
  const isRest = (name: string): number => Number(!name.includes('='));
  return [...groups]
    .map(([name, members]) => ({ name, tiles: members }))
    .sort((a, b) => isRest(a.name) - isRest(b.name) || a.name.localeCompare(b.name));
}
