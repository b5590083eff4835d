import { keyOf } from '@umbra/api';
import { describe, expect, it } from 'vitest';
import {
  cluster,
  clusterScoped,
  configMap,
  deployment,
  grant,
  labelled,
  localization,
  override,
  secret,
  subscription,
  toClusters,
} from '../testing/manifests.js';
import { DEV_AND_PROD, Person, startScenario } from '../testing/scenario.js';

const [a, b] = [configMap('a'), configMap('b')];
const sorted = (values) => [...new Set(values)].sort();

/** Ann and Bob have a Subscription each, under their own names. Cy has a Grant, and has done nothing yet. */
async function startTenants(replicas = 1) {
  const scenario = await startScenario(DEV_AND_PROD, replicas);
  const { world, admin } = scenario;
  const [ann, bob, cy] = ['ann', 'bob', 'cy'].map((name) => new Person(world, world.caller(name)));
  await admin.apply(grant('ann', {}), grant('bob', {}), grant('cy', {}));
  await ann.apply(a, subscription('ann', [a]));
  await bob.apply(b, subscription('bob', [b], toClusters({ env: 'prod' })));

  /** What any replica is told to work out again during `change`, but for the RBAC of Grants. */
  const touchedBy = async (change) => {
    const [told, watching] = [[], new AbortController()];
    for (let at = 0; at < replicas; at++) {
      const { informer } = world.replica(at);
      informer.subscribe(({ type, sourceId, keys = [], clusterUids = [] }) => {
        const source = sourceId && informer.index.source(sourceId);
        const clusters = clusterUids.map((uid) => informer.index.clusters.get(uid).name);
        if (source && !source.access) told.push({ type, name: source.subscription.metadata.name, keys, clusters });
      }, watching.signal);
    }
    await change();
    watching.abort();
    return {
      subscriptions: sorted(told.map(({ name }) => name)),
      objects: sorted(told.flatMap(({ keys }) => keys)),
      clusters: sorted(told.flatMap(({ clusters }) => clusters)),
    };
  };
  const revoking = async (name) => (await touchedBy(() => admin.delete(grant(name, {})))).subscriptions;
  return { ...scenario, ann, bob, cy, touchedBy, revoking };
}

describe('a change of a Grant', () => {
  it.each([1, 2])("touches only its subject's Subscriptions, with %i replicas", async (replicas) => {
    const { admin, agents, revoking, touchedBy } = await startTenants(replicas);
    expect(await revoking('ann')).toEqual(['ann']);
    expect([agents.dev, agents.prod].map((agent) => agent.orderFor(a)?.action)).not.toContain('apply');
    expect((await touchedBy(() => admin.apply(grant('ann', {})))).subscriptions).toEqual(['ann']);
    expect(await admin.condition(subscription('ann', []))).toBe('True');
  });

  it('touches none for someone who has only used the API', async () => {
    const { cy, revoking } = await startTenants();
    await cy.apply(configMap('unsent'));
    await cy.view(a, 'why');
    await cy.plan(configMap('a', 'two'));
    expect(await revoking('cy')).toEqual([]);
  });

  it.each([
    ['a template', configMap('a', 'two')],
    ['an override', override('change', a, { data: { value: 'two' } })],
  ])('touches the Subscription that sends %s which its subject wrote', async (_what, written) => {
    const { cy, agents, revoking } = await startTenants(2);
    await cy.apply(written);
    expect(agents.dev.orderFor(a).object.data.value).toBe('two');
    expect(await revoking('cy')).toEqual(['ann']);
    expect(agents.dev.orderFor(a).object?.data.value).not.toBe('two');
  });

  it('touches the Subscription whose dependency its subject wrote', async () => {
    const { ann, cy, agents, revoking } = await startTenants();
    const web = deployment('web', { uses: [secret('key')] });
    await cy.apply(secret('key'));
    await ann.apply(web, subscription('web', [web]));
    expect(agents.dev.orderFor(secret('key')).action).toBe('apply');
    expect(await revoking('cy')).toEqual(['web']);
    expect(agents.dev.orderFor(secret('key'))?.action).not.toBe('apply');
  });

  it("touches the Subscriptions that take a Namespace's labels from its subject", async () => {
    const { admin, cy, agents, revoking } = await startTenants();
    const everywhere = { namespaces: ['*'], rules: [{ verbs: ['*'], apiGroups: [''], resources: ['namespaces'] }] };
    await admin.apply(grant('cy', {}, everywhere), grant('ann', {}, everywhere));
    await cy.apply(labelled(clusterScoped('v1', 'Namespace', 'shop'), { tier: 'one' }));
    await admin.apply(configMap('a', 'two'));
    expect(agents.dev.orderFor(a).namespaceLabels).toMatchObject({ tier: 'one' });
    expect(await revoking('cy')).toContain('ann');
    await admin.apply(configMap('a', 'three'));
    expect(agents.dev.orderFor(a).namespaceLabels).toBeUndefined();
  });

  it('touches a rollout that is judged by what another Subscription sends', async () => {
    const { admin, revoking } = await startTenants();
    const waves = ['dev', 'prod'].map((env) => ({ name: env, clusterSelector: { matchLabels: { env } } }));
    await admin.apply(configMap('b', 'two'), subscription('staged', [b], { rollout: { waves } }));
    expect(await revoking('bob')).toEqual(['bob', 'staged']);
  });

  it('touches the Subscription that it lets into a cluster, which has sent nothing yet', async () => {
    const { world, admin, cy, where, touchedBy } = await startTenants();
    const [c, staging] = [configMap('c'), { env: 'staging' }];
    await admin.apply(c, grant('cy', { env: 'dev' }));
    await cy.apply(subscription('cy', [c], toClusters(staging)));
    await world.join('staging', staging);
    await world.clock.advance(10_000);
    expect(where(c)).toEqual([]);
    expect((await touchedBy(() => admin.apply(grant('cy', staging)))).subscriptions).toEqual(['cy']);
    expect(where(c)).toEqual(['staging']);
  });

  it('touches those of everyone in a group, and of a subject that it no longer has', async () => {
    const { admin, touchedBy } = await startTenants();
    const to = (kind, name) => () => admin.apply(grant('extra', {}, { subjects: [{ kind, name }] }));
    await to('User', 'ann')();
    expect((await touchedBy(to('User', 'cy'))).subscriptions).toEqual(['ann']);
    expect((await touchedBy(to('Group', 'system:authenticated'))).subscriptions).toEqual(['ann', 'bob']);
  });

  it('is as narrow when the Grant expires', async () => {
    const { admin, agents, touchedBy, wait } = await startTenants();
    await admin.apply(grant('ann', {}, { expiresAt: new Date(Date.now() + 60_000).toISOString() }));
    expect((await touchedBy(() => wait(70))).subscriptions).toEqual(['ann']);
    expect(agents.dev.orderFor(a)?.action).not.toBe('apply');
  });

  it('touches every Subscription if its subject was judged for none in particular', async () => {
    const { world, cy, revoking } = await startTenants();
    world.replica().informer.state().rights.mayRead(cy.caller.user, keyOf(a));
    expect(await revoking('cy')).toEqual(['ann', 'bob']);
  });
});

it.each([
  ['an Override', override('change', a, { data: { value: 'two' } })],
  ['a Localization', localization('dev', 'change', a, { data: { value: 'two' } })],
])('works out again only the template that %s is for', async (_kind, written) => {
  const { admin, ann, contents, touchedBy } = await startTenants();
  await ann.apply(configMap('other'), subscription('ann', [a, configMap('other')]));
  const narrow = { subscriptions: ['ann'], objects: [keyOf(a)] };
  expect(await touchedBy(() => admin.apply(written))).toMatchObject(narrow);
  expect(contents(a)[0]).toBe('two');
  expect(await touchedBy(() => admin.delete(written))).toMatchObject(narrow);
});

it('works out again only the orders of a cluster that changes, and the Subscriptions that select it', async () => {
  const { admin, touchedBy } = await startTenants();
  const relabel = () => admin.patch(cluster('dev'), { metadata: { labels: { zone: 'north' } } });
  expect(await touchedBy(relabel)).toEqual({ subscriptions: ['ann'], objects: [keyOf(a)], clusters: ['dev'] });
});
