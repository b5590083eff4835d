import { buffer } from 'node:stream/consumers';
import { builtinKinds, decodeProtobuf, openProtobuf, type Kind, type KubeObject } from '@umbra/kube';
import { afterAll, beforeAll, expect, it } from 'vitest';
import { kindCases } from './cases/kinds.js';
import { comparable, startPair, type Pair } from './comparison.js';
import { eventsOf, get, post, respond, send, take, merge, del, type Request } from './wire.js';

const PROTOBUF = 'application/vnd.kubernetes.protobuf';

let pair: Pair;

beforeAll(async () => {
  pair = await startPair();
});
afterAll(() => Promise.all([pair?.hub.stop(), pair?.cluster.stop()]));

const rootOf = ({ group, apiVersion }: Kind) => `/${group ? 'apis' : 'api'}/${apiVersion}`;
const onBoth = (request: Request) => Promise.all([send(pair.hub.client, request), send(pair.cluster.client, request)]);
const withoutNulls = (object: KubeObject) => JSON.parse(JSON.stringify(object), (_key, value) => value ?? undefined);

it('decodes the protobuf of each object in a real server to the JSON of that object', async () => {
  const { client } = pair.cluster;
  for (const [index, { steps }] of kindCases.entries()) {
    const { path, body } = steps[0] as Request;
    await send(
      client,
      post(path.replace('$NS', 'default').replace('?dryRun=All', ''), {
        ...(body as KubeObject),
        metadata: { name: `n${index}` },
      }),
    );
  }
  const decoded = new Set<string>();
  // The API server keeps rewriting its own Lease, and stores no review.
  for (const kind of builtinKinds().filter(({ kind }) => !/^Lease|Review$/.test(kind))) {
    const { items } = (await send(client, get(`${rootOf(kind)}/${kind.plural}`))).body;
    for (const { metadata } of items as KubeObject[]) {
      const path = `${rootOf(kind)}${metadata.namespace ? `/namespaces/${metadata.namespace}` : ''}/${kind.plural}/${metadata.name}`;
      const bytes = await buffer(await respond(client, get(path, PROTOBUF)));
      const { body } = await send(client, get(path));
      // Protobuf has no place for the type of an embedded object.
      for (const claim of (body.spec as { volumeClaimTemplates?: object[] } | undefined)?.volumeClaimTemplates ?? []) {
        Object.assign(claim, { apiVersion: null, kind: null });
      }
      expect(decodeProtobuf(openProtobuf(bytes), kind.schema), path).toEqual(withoutNulls(body));
      decoded.add(kind.kind);
    }
  }
  expect([...decoded]).toEqual(
    expect.arrayContaining(['Deployment', 'Secret', 'CustomResourceDefinition', 'FlowSchema']),
  );
});

it('lists each kind in discovery as a real server does', async () => {
  for (const root of new Set([...builtinKinds().map(rootOf), '/apis/example.com/v1'])) {
    const [hub = [], real = []] = (await onBoth(get(root))).map(({ body }) => {
      const resources = body.resources as { name: string; verbs: string[]; storageVersionHash?: string }[];
      return resources.map(({ storageVersionHash, verbs, ...rest }) => ({
        ...rest,
        verbs: rest.name.includes('/') ? [] : verbs.sort(),
      }));
    });
    const served = hub.filter(({ name }) => !name.includes('/') || /\/(status|scale)$/.test(name));
    expect(served.length, root).toBeGreaterThan(0);
    for (const resource of served) expect(resource, root).toEqual(real.find(({ name }) => name === resource.name));
  }
});

it('sends the events that a real server sends, as objects enter and leave a selector', async () => {
  const all = '/api/v1/namespaces/default/configmaps';
  const [hub, real] = await Promise.all(
    [pair.hub, pair.cluster].map(async ({ client }) => {
      const { body: first } = await send(client, post(all, { metadata: { name: 'w' } }));
      const query = `?watch=1&labelSelector=in&resourceVersion=${first.metadata.resourceVersion}`;
      const live = eventsOf(await respond(client, get(all + query)));
      const label = (value: string | null) => merge(`${all}/w`, { metadata: { labels: { in: value } } });
      for (const request of [
        label('1'),
        label('2'),
        label(null),
        merge(`${all}/w`, { data: { a: 'b' } }),
        label('3'),
        del(`${all}/w`),
      ]) {
        await send(client, request);
      }
      const events = [...(await take(live, 5)), ...(await take(eventsOf(await respond(client, get(all + query))), 5))];
      const versions = events.slice(0, 5).map(({ object }) => Number(object.metadata.resourceVersion));
      expect(versions).toEqual([...new Set(versions)].sort((a, b) => a - b));
      return events.map(({ type, object }) => [type, comparable({ code: 200, body: object, warnings: [] })]);
    }),
  );
  expect(hub).toEqual(real);
});
