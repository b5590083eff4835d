import { setTimeout as sleep } from 'node:timers/promises';
import { numberAt } from '@umbra/interpreter';
import { applyAll, conditionOf, namespace, subscription, until } from '../../harness/index.js';
import type { Teardown } from '../../harness/teardown.js';
import { rounded, withUnit, type Figure, type Part } from '../figure.js';
import { startSimulatedFleet, type SimulatedFleet } from '../simulation/fleet.js';
import { simulatedService, simulatedTemplate } from '../simulation/running.js';
import type { Size } from '../size.js';
import { median, repeat, timed } from '../timing.js';
import { cpuMs, peakMiB } from '../usage.js';
import { boundsOf } from './fleet-bounds.js';
import { commands, waves } from './fleet-commands.js';
import { calm, readsFigure } from './fleet-measures.js';

const EDITS = 5;
/** Two rounds of keep-alives. */
const QUIET_MS = 20_000;
const PATIENCE = { timeoutMs: 300_000, intervalMs: 100 };
/** A kubelet's default. */
const PROBE_TIMEOUT_MS = 1000;

const WORK = {
  delivery: 'First delivery, until the Subscription is Ready',
  editCost: "The hub's processor time for one edit",
  memory: 'Hub memory at its peak',
};

const everything = subscription('fleet/all', [
  { apiVersion: 'apps/v1', kind: 'Deployment' },
  { apiVersion: 'v1', kind: 'Service' },
]);

export async function* delivery(fleet: SimulatedFleet, size: Size): AsyncGenerator<Figure> {
  const { clusters, templates } = size;
  const { hub, tally } = fleet;
  await applyAll(hub, namespace('fleet'));
  await repeat(templates, (index) =>
    applyAll(hub, index % 10 === 9 ? simulatedService(index) : simulatedTemplate(index)),
  );
  const spent = cpuMs(hub);
  let elapsed = NaN;
  const reads = await fleet.readingDuring(async () => {
    elapsed = await timed(async () => {
      await applyAll(hub, everything);
      await until('every order', () => tally.orders >= clusters * templates, PATIENCE);
      const isReady = async (): Promise<boolean> =>
        conditionOf(await hub.client.get(everything), 'Ready')?.status === 'True';
      await until('the Subscription to be Ready', isReady, PATIENCE);
    });
  });
  const detail = `${rounded((cpuMs(hub) - spent) / 1000)} s of the hub's processor time`;
  yield { work: WORK.delivery, measured: elapsed / 1000, unit: 's', ...boundsOf(size).delivery, detail };
  yield readsFigure('during the first delivery', reads, boundsOf(size));
}

export async function* edits(fleet: SimulatedFleet, size: Size): AsyncGenerator<Figure> {
  const [{ clusters }, bounds] = [size, boundsOf(size)];
  const { hub, tally } = fleet;
  let release = 0;
  const editOnce = async (): Promise<{ reached: number; shown: number; cost: number }> => {
    const [started, spent, expected] = [performance.now(), cpuMs(hub), tally.orders + clusters];
    const template = simulatedTemplate(0, ++release);
    const { metadata } = await hub.client.apply(template, { fieldManager: 'test' });
    await until('the edit to reach every agent', () => tally.orders >= expected, { ...PATIENCE, intervalMs: 10 });
    const reached = tally.lastOrderAt - started;
    const isShown = async (): Promise<boolean> =>
      numberAt(await hub.client.get(template), 'status.observedGeneration') === metadata.generation;
    await until('its status', isShown, PATIENCE);
    const shown = performance.now() - started;
    await calm(fleet);
    return { reached, shown, cost: cpuMs(hub) - spent };
  };
  const series = async (): Promise<Awaited<ReturnType<typeof editOnce>>[]> => {
    const samples = [];
    while (samples.length < EDITS) samples.push(await editOnce());
    return samples;
  };

  await calm(fleet);
  // The cost is taken with no reader, whose requests would be counted in it.
  const alone = await series();
  const all = [...alone];
  const reads = await fleet.readingDuring(async () => all.push(...(await series())));
  yield {
    work: `One edit reaches every agent, slowest of ${all.length}`,
    measured: Math.max(...all.map(({ reached }) => reached)),
    unit: 'ms',
    ...bounds.edit,
    detail: `median ${rounded(median(all.map(({ reached }) => reached)))} ms; in its status after ${rounded(median(all.map(({ shown }) => shown)))} ms`,
  };
  yield { work: WORK.editCost, measured: median(alone.map(({ cost }) => cost)), unit: 'ms', ...bounds.editCost };
  yield readsFigure('during edits', reads, bounds);
}

async function* restart(fleet: SimulatedFleet, size: Size): AsyncGenerator<Figure> {
  const [{ clusters }, bounds] = [size, boundsOf(size)];
  const { hub, tally } = fleet;
  const [orders, started] = [tally.orders, performance.now()];
  await hub.kill();
  await until('every agent to notice', () => tally.current === 0, PATIENCE);
  let elapsed = NaN;
  const { reads, probes } = await fleet.probingDuring(async () => {
    const allBack = async (): Promise<void> => {
      await until('every agent to reconnect', () => tally.current === clusters, PATIENCE);
      elapsed = performance.now() - started;
    };
    // `restart` asks whether the hub is ready from this process, which the agents keep busy.
    await Promise.all([hub.restart(), allBack()]);
    await calm(fleet);
  });
  yield {
    work: 'All are back after the hub is killed',
    measured: elapsed / 1000,
    unit: 's',
    ...bounds.restart,
  };
  yield {
    work: 'The slowest probe of /readyz meanwhile',
    measured: Math.max(...probes),
    unit: 'ms',
    required: PROBE_TIMEOUT_MS,
    detail: `${probes.length} probes`,
  };
  yield { work: 'Orders sent again', measured: tally.orders - orders, unit: '', required: 0 };
  yield readsFigure('while they reconnect', reads, bounds);
}

async function* lifeOf(size: Size, teardown: Teardown): AsyncGenerator<Figure> {
  const fleet = await startSimulatedFleet(teardown, size.store, undefined, size);
  const { hub, tally } = fleet;
  const joining = await timed(async () => {
    await fleet.join(size.clusters);
    await until('every agent to connect', () => tally.current === size.clusters, PATIENCE);
  });
  yield { work: 'All join', measured: joining / 1000, unit: 's' };
  yield* delivery(fleet, size);
  yield* edits(fleet, size);

  const spent = cpuMs(hub);
  const quietMs = await timed(() => sleep(QUIET_MS));
  yield {
    work: 'Share of a core while quiet',
    measured: (100 * (cpuMs(hub) - spent)) / quietMs,
    unit: '%',
    ...boundsOf(size).quiet,
  };
  yield { work: 'Connections lost so far', measured: tally.disconnections, unit: '', required: 0 };
  const peak = peakMiB(hub);
  yield* restart(fleet, size);
  const detail = `${rounded(peak)} MiB before the restart, ${rounded(peakMiB(hub))} after`;
  yield { work: WORK.memory, measured: Math.max(peak, peakMiB(hub)), unit: 'MiB', ...boundsOf(size).memory, detail };
  if (size.release) return;
  yield* commands(fleet);
  yield* waves(fleet, everything);
}

export const labelOf = ({ clusters, templates }: Size): string =>
  `${rounded(clusters)} simulated × ${rounded(templates)}`;

/** Takes a fleet of simulated agents through joining, delivery, edits, quiet and a restart of the hub. */
export function fleetPart(size: Size): Part {
  return async function* (teardown) {
    for await (const figure of lifeOf(size, teardown)) yield { ...figure, work: `${labelOf(size)}: ${figure.work}` };
  };
}

/** Runs two sizes of fleet, and holds the growth in time and memory against the growth in work. */
export function growth(small: Size, large: Size): Part {
  return async function* (teardown) {
    const figures: Figure[] = [];
    for (const size of [small, large]) {
      for await (const figure of fleetPart(size)(teardown)) {
        figures.push(figure);
        yield figure;
      }
      await teardown.run();
    }
    const work = (large.clusters * large.templates) / (small.clusters * small.templates);
    // An edit's work follows the clusters alone. Twice that leaves room for the noise in so small a time.
    const bounds = {
      [WORK.delivery]: work,
      [WORK.memory]: work,
      [WORK.editCost]: Math.max(2, large.clusters / small.clusters),
    };
    for (const [name, required] of Object.entries(bounds)) {
      const [before, after] = figures.filter((figure) => figure.work.endsWith(name)) as [Figure, Figure];
      const detail = `${withUnit(before.measured, before.unit)} to ${withUnit(after.measured, after.unit)}`;
      yield { work: `Growth: ${name}`, measured: after.measured / before.measured, unit: '×', required, detail };
    }
  };
}
