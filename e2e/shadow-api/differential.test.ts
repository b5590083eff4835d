import { afterAll, beforeAll, describe, expect, it } from 'vitest';
import { until } from '../harness/index.js';
import { customCases } from './cases/custom.js';
import { eventCases } from './cases/events.js';
import { hubOnlyCases } from './cases/hub-only.js';
import { reviewCases } from './cases/reviews.js';
import { kindCases } from './cases/kinds.js';
import { patchCases } from './cases/patches.js';
import { verbCases } from './cases/verbs.js';
import { runOnBoth, startPair, type Pair } from './comparison.js';
import { randomCases } from './cases/random.js';
import { pathOf, SPECIMENS } from './specimens.js';
import { del, get, post, put, send } from './wire.js';

let pair: Pair;

beforeAll(async () => {
  pair = await startPair();
});
afterAll(() => Promise.all([pair?.hub.stop(), pair?.cluster.stop()]));

describe.each(
  Object.entries({
    verbs: verbCases,
    patches: patchCases,
    kinds: kindCases,
    custom: customCases,
    'hub-only': hubOnlyCases,
    events: eventCases,
    reviews: reviewCases,
    random: randomCases,
  }),
)('the hub answers as kube-apiserver does: %s', (_family, cases) => {
  it.each(cases.map((test) => [test.name, test] as const))('%s', async (_name, test) => {
    const { hub, real } = await runOnBoth(pair, test);
    // Step by step, since all that follows a difference differs too.
    for (const [index, reply] of real.entries()) {
      if (test.endsAt?.test(JSON.stringify(reply))) break;
      expect(hub[index], `step ${index}: ${JSON.stringify(test.steps[index])}`).toEqual(reply);
    }
  });
});

describe('the hub answers as kube-apiserver does: every kind', () => {
  it.each(SPECIMENS.map(({ kind, object }) => [kind.kind, kind, object] as const))(
    'takes back a %s as it was read, and answers its deletion in the same shape',
    async (_name, kind, object) => {
      const all = pathOf(kind, 'default');
      const one = `${all}/${object.metadata.name}`;
      const [hub, real] = await Promise.all(
        [pair.hub, pair.cluster].map(async ({ client }) => {
          const created = await send(client, post(all, object));
          expect(created.code, JSON.stringify(created.body)).toBe(201);
          // A real server goes on to write the status of a few kinds.
          const replaced = await until('a replacement with no conflict', async () => {
            const reply = await send(client, put(`${one}?fieldValidation=Strict`, (await send(client, get(one))).body));
            return reply.code !== 409 && reply;
          });
          return [replaced, await send(client, del(one, { propagationPolicy: 'Background' }))].map(({ code, body }) => [
            code,
            body.kind,
          ]);
        }),
      );
      expect(hub).toEqual(real);
    },
  );

  it('gives a Job the selector and labels that follow from its UID', async () => {
    const { kind, object } = SPECIMENS.find(({ object }) => object.kind === 'Job');
    const [hub, real] = await Promise.all(
      [pair.hub, pair.cluster].map(async ({ client }) => {
        const { metadata, spec } = (
          await send(client, post(`${pathOf(kind, 'default')}?dryRun=All`, { ...object, metadata: { name: 'b' } }))
        ).body;
        return JSON.parse(JSON.stringify([spec.selector, spec.template.metadata]).replaceAll(metadata.uid, 'UID'));
      }),
    );
    expect(hub).toEqual(real);
  });
});
