import { keyOf } from '@umbra/api';
import { describe, expect, it, vi } from 'vitest';
import { configMap, deployment, manifest, subscription } from '../testing/manifests.js';
import { startScenario } from '../testing/scenario.js';

const web = deployment('web');
const stored = (world, prefix) => [...world.store.entries.keys()].filter((key) => key.startsWith(prefix));

/** Makes each write of a key with this prefix fail, in a way that no retry would mend. */
function breakWrites(world, prefix) {
  const commit = world.store.commit.bind(world.store);
  const attempts = [];
  const spy = vi.spyOn(world.store, 'commit').mockImplementation((key: string, ...rest) => {
    if (!key.startsWith(prefix)) return commit(key, ...rest);
    attempts.push(key);
    throw new Error('the store cannot take this');
  });
  return { attempts, mend: () => spy.mockRestore() };
}

it("bounds the bytes of one cluster's bound resources, and makes room as they go", async () => {
  const { world, admin, agents, wait } = await startScenario();
  await admin.apply(web, subscription('app', [web], { reportPods: true }));
  const { index, bound } = world.replica().informer;
  // As if it had reported all but 25,000 bytes of its 128 MiB.
  bound.bytes.set(index.clusters.find('dev').uid, 128 * 2 ** 20 - 25_000);
  const pod = (name) =>
    manifest('v1', 'Pod', name, { metadata: { ownerReferences: [] }, status: { message: 'x'.repeat(10_000) } });
  const report = (agent, names, gone = []) => {
    const bindings = [{ root: keyOf(web), parent: keyOf(web) }];
    const pods = names.map(pod).map((it) => ({ key: keyOf(it), version: '1', bindings, object: JSON.stringify(it) }));
    agent.send({ type: 'reports', reports: [], bound: pods, unbound: gone.map(pod).map(keyOf) });
    return wait(1);
  };
  const names = () => stored(world, 'bound:').map((key) => key.split('/')[2]);

  await report(agents.dev, ['a', 'b', 'c']);
  expect(names()).toEqual(['a', 'b']);
  await report(agents.dev, ['b', 'c'], ['a']);
  await report(agents.prod, ['d']);
  expect(names()).toEqual(['b', 'c', 'd']);
});

describe("an agent's message that can never be stored", () => {
  it('is given up and logged, and the next is taken', async () => {
    const { world, agents, wait } = await startScenario();
    const { attempts } = breakWrites(world, 'capacity/');
    agents.dev.send({ type: 'capacity', nodes: [] });
    agents.dev.send({ type: 'differences', differences: [], total: 0 });
    await wait(10);
    expect(attempts).toHaveLength(1);
    expect(world.warnings).toEqual([expect.stringContaining("gave up on an agent's message")]);
    expect(stored(world, 'differences/')).toHaveLength(1);
  });

  it('does not cost the other reports of its batch', async () => {
    const { world, admin } = await startScenario({ dev: {} });
    const [bad, good] = [configMap('bad'), configMap('good')];
    const { attempts } = breakWrites(world, `reports:${keyOf(bad)}`);
    await admin.apply(bad, good, subscription('app', [bad, good]));
    expect(attempts).toHaveLength(1);
    expect(world.warnings).toEqual([expect.stringContaining("gave up on an agent's report")]);
    expect(stored(world, 'reports:ConfigMap')).toEqual([expect.stringContaining(keyOf(good))]);
  });
});

describe('the status loop', () => {
  const app = subscription('app', [web]);

  it('starts again by itself after it throws', async () => {
    const { world, admin, wait } = await startScenario();
    // The loop asks how many agents there are before each pass.
    const broken = vi.spyOn(world.replica().presence.tunnels, 'size', 'get').mockImplementation(() => {
      throw new Error('a fault');
    });
    await admin.apply(web, app);
    expect(world.warnings.join()).toContain('cannot work out the status');
    expect(await admin.condition(app)).not.toBe('True');
    broken.mockRestore();
    await wait(10);
    expect(await admin.condition(app)).toBe('True');
  });

  it('comes back to a status that it could not write', async () => {
    const { world, admin, wait } = await startScenario();
    await admin.apply(web);
    const { mend } = breakWrites(world, `objects:${keyOf(web)}`);
    await admin.apply(app);
    expect((await admin.status(web)).readyReplicas).toBe(0);
    mend();
    await wait(10);
    expect((await admin.status(web)).readyReplicas).toBe(1);
  });
});
