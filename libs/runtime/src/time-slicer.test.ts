import { setImmediate as nextTurn } from 'node:timers/promises';
import { expect, it, onTestFinished, vi } from 'vitest';
import { inSlices, TimeSlicer } from './time-slicer.js';

it('runs work in order, and a failure stops nothing else', async () => {
  const slicer = new TimeSlicer();
  const ran: number[] = [];
  const outcomes = await Promise.allSettled(
    [0, 1, 2].map((index) =>
      slicer.run(() => {
        ran.push(index);
        if (index === 1) throw new Error('no');
        return index;
      }),
    ),
  );
  expect(ran).toEqual([0, 1, 2]);
  expect(outcomes).toMatchObject([{ value: 0 }, { reason: { message: 'no' } }, { value: 2 }]);
});

it('lets the event loop turn once a slice is used up', async () => {
  const slicer = new TimeSlicer();
  const ran: string[] = [];
  const slow = (): void => {
    setImmediate(() => ran.push('request'));
    Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 10);
  };
  await Promise.all([slicer.run(slow), slicer.run(() => ran.push('next'))]);
  expect(ran).toEqual(['request', 'next']);
});

it('serves others after each long step, the last included', async () => {
  const ran: string[] = [];
  const slow = (name: string): void => {
    setImmediate(() => ran.push('request'));
    Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 5);
    ran.push(name);
  };
  function* steps() {
    slow('first');
    yield;
    slow('last');
    return 'result';
  }
  ran.push(await inSlices(steps()));
  expect(ran).toEqual(['first', 'request', 'last', 'request', 'result']);
});

it.each([
  { turnMs: 0, turns: 11 },
  { turnMs: 4, turns: 3 },
  { turnMs: 20, turns: 1 },
  { turnMs: 4, turns: 11, isPatient: true },
  { turnMs: 20, turns: 5, isPatient: true },
])(
  'gives way to connections, but runs in turn $turns if each takes $turnMs ms',
  async ({ turnMs, turns, isPatient }) => {
    let now = 0;
    const clock = vi.spyOn(performance, 'now').mockImplementation(() => now);
    onTestFinished(() => clock.mockRestore());
    const slicer = new TimeSlicer({ isPatient });
    let ran = false;
    void slicer.run(() => (ran = true));
    let given = 0;
    for (; !ran && given < 100; given++) {
      slicer.giveWay();
      now += turnMs;
      await nextTurn();
    }
    expect(given).toBe(turns);
  },
);

it('visits every item in order, and lets other work in between slices', async () => {
  const slicer = new TimeSlicer({ sliceMs: 0 });
  const ran: unknown[] = [];
  await Promise.all([slicer.each([1, 2, 3], (item) => ran.push(item)), slicer.run(() => ran.push('other'))]);
  expect(ran).toEqual([1, 'other', 2, 3]);
});

it('lets a line go ahead of another, which still advances', async () => {
  const done = [];
  const behind = new TimeSlicer({ sliceMs: 0 });
  const ahead = new TimeSlicer({ sliceMs: 0, aheadOf: behind });
  const fill = (slicer, name) => Array.from({ length: 100 }, () => slicer.run(() => done.push(name)));
  await Promise.all([...fill(ahead, 'ahead'), ...fill(behind, 'behind')]);
  expect(done.slice(0, done.lastIndexOf('ahead'))).toContain('behind');
  expect(done.slice(-10)).toEqual(Array(10).fill('behind'));
});
