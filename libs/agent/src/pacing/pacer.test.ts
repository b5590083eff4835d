import { afterEach, beforeEach, expect, it, vi } from 'vitest';
import { Pacer } from './pacer.js';
import { PRECEDENCE_MS } from './precedence.js';

const keys = (count, prefix = 'ConfigMap/shop/c') => Array.from({ length: count }, (_, index) => prefix + index);
const pass = (ms = 1) => vi.advanceTimersByTimeAsync(ms);

beforeEach(() => void vi.useFakeTimers());
afterEach(() => void vi.useRealTimers());

/** A pacer whose work ends only when the test says so. */
function rig({ chars = 1000, isSlow = false } = {}) {
  const pacer = new Pacer({ charsOf: () => chars, isSlow: () => isSlow });
  const running = new Map();
  const add = async (list, group = 'app', isRetry = false) => {
    for (const key of list) {
      pacer.precedence.expect(key, group, performance.now());
      void pacer.run({ key, group, isRetry }, () => new Promise((resolve) => running.set(key, resolve)));
    }
    await pass();
  };
  const end = async (count = Infinity) => {
    for (const [key, resolve] of [...running].slice(0, count)) {
      running.delete(key);
      pacer.precedence.settle(key, performance.now());
      resolve();
    }
    await pass();
  };
  return { pacer, running, add, end };
}

it('widens while the cluster answers promptly, and starts a wave when a quarter of the last is left', async () => {
  const { running, add, end } = rig();
  await add(keys(2000));
  expect(running.size).toBe(16);
  for (let wave = 0; wave < 6; wave++) await end();
  expect(running.size).toBe(100);
  await end(74);
  expect(running.size).toBe(26);
  await end(1);
  expect(running.size).toBe(100);
});

it('narrows to one at a time while the cluster answers late', async () => {
  const { running, add, end } = rig();
  await add(keys(100));
  await pass(6000);
  await end();
  expect(running.size).toBe(1);
});

it('writes fewer at a time of large objects, and to a slow API server', async () => {
  const [large, slow] = [rig({ chars: 1024 * 1024 }), rig({ isSlow: true })];
  for (const { add } of [large, slow]) await add(keys(100));
  expect([large.running.size, slow.running.size]).toEqual([3, 10]);
});

it('starts nothing in a group until its earlier stages are applied, and says what it waits for', async () => {
  const { pacer, running, add, end } = rig();
  const staged = ['Namespace//shop', 'ConfigMap/shop/settings', 'Deployment.apps/shop/web'];
  await add([...staged].reverse());
  await pass(3000);
  expect(pacer.obstacleOf(staged[2])).toBe('it waits for Namespace shop');
  for (const key of staged) {
    expect([...running.keys()]).toEqual([key]);
    await end();
  }
});

it("makes another group wait only for an object's own Namespace and CRD, and only until a deadline", async () => {
  const { running, add } = rig();
  const foundations = ['Namespace//shop', 'CustomResourceDefinition.apiextensions.k8s.io//widgets.example.com'];
  await add(foundations, 'platform');
  await add(['Pod/shop/a', 'Widget.example.com/other/b', 'Pod/other/c']);
  expect([...running.keys()]).toEqual([...foundations, 'Pod/other/c']);
  await pass(PRECEDENCE_MS + 1000);
  expect(running.size).toBe(5);
});

it('gives the places of work that hangs to others, and says which is which', async () => {
  const { pacer, running, add } = rig();
  for (const namespace of keys(10, 'stuck')) await add(keys(20, `ConfigMap/${namespace}/c`), namespace);
  await add(['ConfigMap/shop/settings']);
  await pass(2500);
  expect(running.has('ConfigMap/shop/settings')).toBe(true);
  expect(pacer.obstacleOf('ConfigMap/stuck0/c0')).toMatch(/^the cluster has not answered/);
  expect(pacer.obstacleOf('ConfigMap/stuck0/c19')).toMatch(/^it waits its turn/);
});

it('never has more than 300 writes under way, however many hang', async () => {
  const { running, add } = rig();
  for (const namespace of keys(500, 'stuck')) await add([`ConfigMap/${namespace}/c`], namespace);
  await pass(20_000);
  expect(running.size).toBe(300);
});

it('lets a new order go before retries', async () => {
  const { running, add, end } = rig();
  await add(keys(100), 'app', true);
  await add(['ConfigMap/shop/new']);
  await end();
  expect([...running.keys()][0]).toBe('ConfigMap/shop/new');
});
