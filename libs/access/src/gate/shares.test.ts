import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { ByteBudgets } from './budgets.js';
import { Turns } from './turns.js';

const MiB = 2 ** 20;

describe('budgets of bytes', () => {
  it('refuse one user at their limit and all at theirs, but never an administrator or a small request for that', () => {
    const budgets = new ByteBudgets(8 * MiB);
    const held = ['a', 'b', 'c', 'd'].map((user) => budgets.open(user, false));
    for (const holding of held) holding.set(8 * MiB);
    expect(() => budgets.open('a', false).set(MiB)).toThrow('of a are at the limit of 8 MiB');
    expect(() => budgets.open('e', false).set(MiB)).toThrow('of all users are at the limit of 32 MiB');
    budgets.open('a', false).set(1000);
    budgets.open('admin', true).set(8 * MiB);
    held[0].release();
    budgets.open('e', false).set(8 * MiB);
  });

  it('are whole again once every request has ended, whatever it did', () => {
    fc.assert(
      fc.property(fc.array(fc.tuple(fc.nat(3), fc.option(fc.nat(6 * MiB)))), (steps) => {
        const budgets = new ByteBudgets(8 * MiB);
        const held = [0, 1, 2, 3].map(() => budgets.open('a', false));
        for (const [at, bytes] of steps) {
          try {
            if (bytes === null) held[at].release();
            else held[at].set(bytes);
          } catch (error) {
            expect(error.code).toBe(429);
          }
        }
        for (const holding of held) holding.release();
        budgets.open('a', false).set(8 * MiB);
        expect(() => budgets.open('a', false).set(MiB)).toThrow();
      }),
      { seed: 18 },
    );
  });
});

describe('turns', () => {
  const counted = () => {
    const time = { now: 0, busy: 0 };
    const turns = new Turns({
      now: () => time.now,
      busyMs: () => time.busy,
      sleep: async (ms) => void (time.now += ms),
    });
    const work = async () => Object.assign(time, { now: time.now + 500, busy: time.busy + 500 });
    return { time, turns, work };
  };

  it('let a burst through, and then give a user a fifth of the time', async () => {
    const { time, turns, work } = counted();
    await Promise.all([1, 2, 3].map(() => turns.run('a', work)));
    expect(time.now).toBe(1500);
    await Promise.all(Array.from({ length: 197 }, () => turns.run('a', work)));
    expect(time.busy / time.now).toBeCloseTo(0.2, 2);
  });

  it('pace the steps of one request too, and go on after one that fails', async () => {
    const { time, turns, work } = counted();
    const failing = turns.run('a', async (rest) => {
      for (let step = 0; step < 200; step++) await work().then(rest);
      throw new Error('refused');
    });
    await expect(failing).rejects.toThrow('refused');
    expect([time.busy / time.now, await turns.run('a', async () => 'next')]).toEqual([expect.closeTo(0.2, 2), 'next']);
  });

  it('do not make one user wait for another', async () => {
    const { turns } = counted();
    void turns.run('a', () => new Promise(() => undefined));
    expect(await turns.run('b', async () => 'served')).toBe('served');
  });
});
