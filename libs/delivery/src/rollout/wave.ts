import { describeKey, listSome, type ObjectKey, type WaveStatus } from '@umbra/api';
import { timestamp } from '@umbra/kube';
import { closedUntil, partOf, type ClusterInfo, type FilledWave } from '@umbra/placement';
import { checkOf } from '../index/feeds.js';
import { hasPassed, notePassage } from '../revisions/gates.js';
import type { WaveProgress } from '../schema.js';
import type { Earlier } from './admission.js';
import { Check } from './check.js';
import { IDLE, type RolloutStep } from './rollout-step.js';
import { problemAtPin, standingOf, type Standing } from './standing.js';

const MAX_NAMED = 20;

type Verdict = Pick<WaveStatus, 'state' | 'message'> & { until?: number };

const namesOf = (standings: readonly Standing[]): string[] => standings.map(({ cluster }) => cluster.name);

/** Such as `c1, c2. c1: Unavailable (Deployment shop/web)`. One cluster is named only once. */
export function describeStandings(standings: readonly Standing[]): string {
  const [first] = standings.filter(({ cause }) => cause);
  const names = listSome(namesOf(standings));
  if (!first) return names;
  return `${standings.length > 1 ? `${names}. ` : ''}${first.cluster.name}: ${first.cause}`;
}

/** Takes one wave's clusters to its Revision, and says whether that has passed it. It lasts for one step. */
export class WaveStep {
  readonly check: Check | undefined;
  readonly #step: RolloutStep;
  /** The key of its check, if the Revision lacks that Job. */
  readonly #missing: ObjectKey | undefined;
  #judged: Standing[] | undefined;

  constructor(
    step: RolloutStep,
    readonly wave: FilledWave,
    readonly progress: WaveProgress,
  ) {
    this.#step = step;
    const { index, source } = step;
    const { revision, undone } = progress;
    const job = revision !== undefined && undone === undefined ? checkOf(source.subscription, wave.name) : undefined;
    const isRecorded = job !== undefined && index.histories.of(source.id).templateAt(job, revision)?.isCheck;
    this.check = isRecorded ? new Check(step, progress, job) : undefined;
    this.#missing = isRecorded || this.isPassed ? undefined : job;
  }

  get isPassed(): boolean {
    const { revision } = this.progress;
    return revision !== undefined && hasPassed(this.#step.gates, revision, this.wave);
  }

  /** Whether this step has depended on what the wave's clusters report. */
  get isJudged(): boolean {
    return this.#judged !== undefined;
  }

  /** Whether every cluster that counts is healthy, and at least one is. */
  get isWell(): boolean {
    const { wave } = this;
    const isAnswered = this.in('healthy').length > 0 || (wave.clusters.length === 0 && !wave.check);
    return isAnswered && !this.#isOverBudget && this.#awaited.length === 0;
  }

  in(...states: Standing['state'][]): Standing[] {
    this.#judged ??= this.wave.clusters.map((cluster) => standingOf(this.#step, this.progress, cluster, this.check));
    return this.#judged.filter(({ state }) => states.includes(state));
  }

  /** Moves the clusters that may go now, and gives the wave's new progress. */
  advance(
    earlier: Earlier | undefined,
    soakSeconds: number,
  ): { progress: WaveProgress; nextAt?: number; failed?: Standing[] } {
    const { wave, progress } = this;
    const { revision, undone, status } = progress;
    const clusters = wave.clusters.length;
    if (undone !== undefined)
      return {
        progress: { ...progress, status: { ...IDLE, clusters, state: 'Undone', message: this.#undoneMessage(undone) } },
      };
    if (revision === undefined) return { progress: { ...progress, status: { ...IDLE, clusters } } };
    const isThere = ({ uid }: ClusterInfo): boolean => this.#step.previous?.seats[uid]?.revision === revision;
    if (this.isPassed && status.state === 'Passed' && status.healthy === clusters && wave.clusters.every(isThere))
      return { progress: { ...progress, status: { ...status, next: undefined } } };

    const isHalted = !this.isPassed && (this.#isOverBudget || this.#missing !== undefined);
    const opensAt = isHalted ? undefined : this.#move(revision);
    const unwell = this.isPassed ? undefined : earlier?.unwellOn(revision);
    const isSoaking = !isHalted && unwell === undefined && this.#awaited.every(({ state }) => state === 'checking');
    const healthySince =
      isSoaking && !this.isPassed && (clusters === 0 || this.in('healthy', 'checking').length > 0)
        ? (progress.healthySince ?? this.#step.now)
        : undefined;
    const soakedAt = healthySince === undefined ? Infinity : healthySince + (clusters > 0 ? soakSeconds * 1000 : 0);
    if (this.#step.now >= soakedAt && this.isWell) notePassage(this.#step.gates, revision, wave.name, true);

    const timed = this.in('updating', 'checking', 'failed').filter(
      ({ unhealthySince }) => unhealthySince !== undefined,
    );
    const failsAt = Math.min(...timed.map((standing) => standing.failsAt ?? Infinity));
    const { until, ...verdict } = this.#verdict({ opensAt, soakedAt, failsAt, unwell });
    const named = (some: Standing[]): string[] | undefined =>
      some.length > 0 ? namesOf(some).slice(0, MAX_NAMED) : undefined;
    return {
      progress: {
        ...progress,
        healthySince: this.isPassed ? undefined : healthySince,
        unhealthySince:
          timed.length > 0
            ? Object.fromEntries(timed.map(({ cluster, unhealthySince = 0 }) => [cluster.uid, unhealthySince]))
            : undefined,
        status: {
          ...verdict,
          until: until === undefined || until === Infinity ? undefined : timestamp(until),
          clusters,
          healthy: this.in('healthy').length,
          failed: named(this.in('failed')),
          skipped: this.#skips ? named(this.in('away')) : undefined,
        },
      },
      nextAt: Math.min(failsAt, opensAt ?? Infinity, soakedAt > this.#step.now ? soakedAt : Infinity),
      failed: isHalted && this.#isOverBudget ? this.in('failed') : undefined,
    };
  }

  get #skips(): boolean {
    return this.#step.spec.unreachable === 'Skip';
  }

  get #isOverBudget(): boolean {
    return this.in('failed').length > Math.floor(partOf(this.#step.spec.maxFailures ?? 0, this.wave.clusters.length));
  }

  get #awaited(): Standing[] {
    return this.in('behind', 'updating', 'blocked', 'checking', ...(this.#skips ? [] : ['away' as const]));
  }

  #pinOf({ cluster }: Standing): number {
    return this.#step.seats[cluster.uid]?.revision ?? 0;
  }

  /** Gives the time at which a window opens, if a cluster waits for one. */
  #move(revision: number): number | undefined {
    const step = this.#step;
    const { maxConcurrent, windows, clusters } = this.wave;
    // One that is away would take the change whenever it came back, whatever the windows and the others were doing.
    const takesAbsent = maxConcurrent === undefined && !windows?.length && !this.#skips;
    const due = this.in('behind', 'away').filter(
      (standing) =>
        this.#pinOf(standing) < revision &&
        step.seats[standing.cluster.uid]?.revision !== undefined &&
        (standing.state === 'behind' || (takesAbsent && standing.cause !== 'frozen')),
    );
    const opensAt = due.length === 0 || this.progress.forced ? undefined : closedUntil(windows, step.now);
    if (opensAt !== undefined) return opensAt;
    const busy = this.#awaited.filter((standing) => this.#pinOf(standing) === revision).length;
    const room = maxConcurrent === undefined ? Infinity : Math.ceil(partOf(maxConcurrent, clusters.length)) - busy;
    if (room <= 0) return undefined;
    // Those that an earlier Revision has left unwell go first, so that no more are out of order than may be.
    const isUnwell = (standing: Standing): boolean =>
      problemAtPin(step, standing.cluster, this.#pinOf(standing)) !== undefined;
    const unwell = room < due.length ? due.filter(isUnwell) : [];
    for (const standing of [...new Set([...unwell, ...due])].slice(0, room)) {
      Object.assign(step.seats[standing.cluster.uid] ?? {}, { revision, undoneFrom: undefined });
      if (standing.state === 'behind') standing.state = 'updating';
    }
    return undefined;
  }

  #undoneMessage(undone: number): string {
    const { rollback, seats } = this.#step;
    const { revision, wave, cause } = rollback.automaticUndo ?? {};
    const stuck = this.wave.clusters.filter(({ uid }) => seats[uid]?.revision === undone).map(({ name }) => name);
    const why =
      cause === undefined
        ? ''
        : `, since ${revision === undone ? 'it' : `Revision ${revision}`} failed in wave ${wave}: ${cause}`;
    return `Revision ${undone} was undone${why}.${stuck.length > 0 ? ` There is none to return to in ${listSome(stuck)}.` : ''}`;
  }

  #verdict({
    opensAt,
    soakedAt,
    failsAt,
    unwell,
  }: {
    opensAt?: number;
    soakedAt: number;
    failsAt: number;
    unwell?: string;
  }): Verdict {
    const subject = `Revision ${this.progress.revision}`;
    const say = (state: WaveStatus['state'], message: string, until?: number): Verdict => ({
      state,
      message: `${subject} ${message}.`,
      until,
    });
    const [updating, blocked, checking] = [this.in('updating'), this.in('blocked'), this.in('checking')];
    if (this.isPassed) return say('Passed', 'has passed');
    if (this.#missing) return say('Halted', `does not have the check, ${describeKey(this.#missing)}`);
    if (this.#isOverBudget) return say('Halted', `has failed in ${describeStandings(this.in('failed'))}`);
    if (updating.length > 0) return say('Updating', `has yet to be healthy in ${describeStandings(updating)}`, failsAt);
    if (checking.length > 0) return say('Checking', `is being checked in ${describeStandings(checking)}`, failsAt);
    if (blocked.length > 0) return say('WaitingForDependency', `is held in ${describeStandings(blocked)}`);
    if (opensAt !== undefined)
      return say('WaitingForWindow', `goes on when a window opens, at ${timestamp(opensAt)}`, opensAt);
    if (unwell !== undefined) return say('WaitingForClusters', `is no longer healthy in wave ${unwell}`);
    if (this.isWell) return say('Soaking', `passes if it stays healthy until ${timestamp(soakedAt)}`, soakedAt);
    const away = this.in('away');
    return say(
      'WaitingForClusters',
      away.length > 0 ? `waits for ${describeStandings(away)}` : 'is healthy in no cluster of the wave',
    );
  }
}
