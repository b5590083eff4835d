import { isStream, type Admitted, type Checked } from '@umbra/access';
import { LABEL, listSome } from '@umbra/api';
import type { IndexedCluster } from '@umbra/delivery';
import {
  arrayOrEmpty,
  badRequest,
  isJsonObject,
  messageOf,
  methodNotAllowed,
  objectOrEmpty,
  StatusError,
  unavailable,
  valueAt,
  withValueAt,
  type Json,
  type JsonObject,
} from '@umbra/kube';
import { byName } from '@umbra/placement';
import { eachAtOnce } from '@umbra/runtime';
import type { FastifyReply, FastifyRequest } from 'fastify';
import type { Fetched, Upstream } from './upstream.js';

const CONCURRENCY = 32;
const CLUSTER_TIMEOUT_MS = 10_000;
const MAX_MERGED_BYTES = 128 * 1024 * 1024;

type Answer = { cluster: string; body: JsonObject };

const labelled = (object: Json | undefined, cluster: string): JsonObject =>
  withValueAt(objectOrEmpty(object), ['metadata', 'labels', LABEL.cluster], cluster);

/** Clusters of different versions can print different columns, so cells are matched by their column's name. */
function mergeTables(answers: readonly Answer[]): JsonObject {
  const namesOf = (table: JsonObject): (Json | undefined)[] =>
    arrayOrEmpty(table.columnDefinitions).map((definition) => valueAt(definition, ['name']));
  const first = answers[0]?.body ?? {};
  const rows = answers.flatMap(({ cluster, body }) => {
    const own = namesOf(body);
    const order = namesOf(first).map((name) => own.indexOf(name));
    return arrayOrEmpty(body.rows)
      .map(objectOrEmpty)
      .map((row) => ({
        ...row,
        cells: [cluster, ...order.map((at) => arrayOrEmpty(row.cells)[at] ?? null)],
        object: row.object && labelled(row.object, cluster),
      }));
  });
  const clusterColumn = {
    name: 'Cluster',
    type: 'string',
    format: '',
    description: 'The cluster that has the object.',
    priority: 0,
  };
  return { ...first, metadata: {}, columnDefinitions: [clusterColumn, ...arrayOrEmpty(first.columnDefinitions)], rows };
}

function mergeAnswers(answers: readonly Answer[], isList: boolean): JsonObject {
  const first = answers[0]?.body ?? {};
  if (first.kind === 'Table') return mergeTables(answers);
  if (isList)
    return {
      ...first,
      metadata: {},
      items: answers.flatMap(({ cluster, body }) => arrayOrEmpty(body.items).map((item) => labelled(item, cluster))),
    };
  return {
    apiVersion: 'v1',
    kind: 'List',
    metadata: {},
    items: answers.map(({ cluster, body }) => labelled(body, cluster)),
  };
}

function checkRequest({ info, query }: Checked): void {
  if (info.verb !== 'get' && info.verb !== 'list')
    throw methodNotAllowed(`${info.verb} goes to one cluster at a time; only get and list go to many`);
  if (isStream(info) || info.subresource === 'log')
    throw methodNotAllowed(`${info.subresource} goes to one cluster at a time`);
  if (query.get('continue')) throw badRequest('a list of many clusters has no pages');
}

function parseAnswer({ status, body }: Fetched): JsonObject {
  const parsed: unknown = JSON.parse(body.toString());
  if (!isJsonObject(parsed)) throw new Error('its reply is not an object');
  if (status === 200) return parsed;
  const text = (value: Json | undefined): string => (typeof value === 'string' ? value.slice(0, 500) : '');
  throw new StatusError(status, text(parsed.reason), text(parsed.message));
}

/** Runs a get or a list in many clusters, and merges what they answer. */
export async function fanOut(
  request: FastifyRequest,
  reply: FastifyReply,
  { upstream, pass, checked }: { upstream: Upstream; pass: Admitted; checked: Checked },
): Promise<FastifyReply> {
  checkRequest(checked);
  const { info, query } = checked;
  for (const name of ['limit', 'resourceVersion', 'resourceVersionMatch']) query.delete(name);
  const accepted = (request.headers.accept ?? '')
    .split(',')
    .filter((type) => !info.isResource || type.trim().startsWith('application/json'));
  const asked = {
    method: 'GET',
    path: `${checked.path.split('?')[0]}?${query.toString()}`,
    headers: { accept: accepted.join() || 'application/json' },
    user: pass.user.name,
    groups: pass.user.groups,
  };
  const ask = (cluster: IndexedCluster): Promise<Fetched> =>
    upstream.fetch(cluster, asked, { signal: AbortSignal.timeout(CLUSTER_TIMEOUT_MS) });
  const clusters = pass.clusters.toSorted(byName);

  if (!info.isResource) {
    // Discovery is that of the first cluster that answers.
    for (const cluster of clusters.filter(({ uid }) => upstream.presence.isConnected(uid))) {
      const answer = await ask(cluster).catch(() => undefined);
      if (answer && answer.status < 500)
        return reply
          .code(answer.status)
          .header('content-type', answer.headers['content-type'])
          .header('content-security-policy', 'sandbox')
          .send(answer.body);
    }
    throw unavailable('none of the clusters answered');
  }

  const answers: Answer[] = [];
  const failures = new Map<string, unknown>();
  let bytes = 0;
  await eachAtOnce(clusters, CONCURRENCY, async (cluster) => {
    if (reply.raw.closed) return;
    if (bytes > MAX_MERGED_BYTES)
      throw new StatusError(
        413,
        'RequestEntityTooLarge',
        'the merged reply is over the limit of 128 MiB; narrow it with a selector',
      );
    try {
      const fetched = await ask(cluster);
      bytes += fetched.body.length;
      answers.push({ cluster: cluster.name, body: parseAnswer(fetched) });
    } catch (error) {
      failures.set(cluster.name, error);
    }
  });

  // A cluster that has no such object has answered.
  const silent = [...failures]
    .filter(([, error]) => !(error instanceof StatusError && error.code === 404))
    .sort((a, b) => (a[0] < b[0] ? -1 : 1));
  const warning = `no answer from ${listSome(
    silent.map(([name, error], at) => (at < 3 ? `${name} (${messageOf(error)})` : name)),
    100,
  )}`;
  if (silent.length > 0) reply.header('warning', `299 - ${JSON.stringify(warning.replace(/[^ -~]/g, '?'))}`);
  if (answers.length > 0)
    return reply.send(
      mergeAnswers(
        answers.sort((a, b) => (a.cluster < b.cluster ? -1 : 1)),
        info.verb === 'list',
      ),
    );
  const cause: unknown = silent[0]?.[1] ?? failures.values().next().value;
  throw cause instanceof StatusError && cause.code >= 400 && cause.code < 500 && cause.code !== 401
    ? cause
    : unavailable(clusters.length === 0 ? 'no cluster matches' : warning);
}
