import type { PageSizes } from '@umbra/apiserver';
import { MultiMap } from '@umbra/delivery';
import { holds } from '@umbra/interpreter';
import { hasCode, type JsonObject, type KubeObject } from '@umbra/kube';
import { Caller } from '../testing/caller.js';
import { contentOf, deployment, job, subscription } from '../testing/manifests.js';
import type { Verdict } from '../testing/scripted-agent.js';
import { World } from '../testing/world.js';
import { ensure } from './ensure.js';
import { mend, strike } from './faults.js';
import { checkRecount } from './recount.js';
import { FLEET, type Gates, type RolloutStep, type RolloutStory } from './rollout-steps.js';

const STARTUP_MS = 3000;
const REST_MS = 90_000;
const APP = subscription('app', []);

/** A release's image is its number and its flaw, such as `3-none`. */
const numberOf = (image = ''): number => parseInt(image) || 0;

/** What one cluster has been through. It is noted where its agent acts, and shares no code with delivery. */
type Diary = {
  env: string;
  image?: string;
  /** When it first began to run each image. */
  startedAt: Map<string, number>;
  /** The names of the checks that ran against each image. */
  checks: MultiMap<string, string>;
  /** The hub may have skipped it, and so not have counted it. */
  wasAway?: boolean;
};

/** Releases one Deployment through dev and prod, and checks each order against the gates as it arrives. */
class RolloutRun {
  readonly #diaries = new Map<string, Diary>();
  readonly #promoted = new Set<number>();
  readonly #broken: string[] = [];
  #releases = 0;

  constructor(
    readonly world: World,
    readonly gates: Gates,
  ) {
    for (const [name, env] of Object.entries(FLEET)) {
      const diary = { env, startedAt: new Map<string, number>(), checks: new MultiMap<string, string>() };
      this.#diaries.set(name, diary);
      world.agent(name).verdictOn = (object) => this.#verdict(name, diary, object);
    }
  }

  async play(step: RolloutStep): Promise<void> {
    const { world } = this;
    const caller = world.caller('admin', step.replica);
    const send = async (): Promise<void> => {
      if (step.do === 'undo') await caller.act(APP, 'undo');
      else if (step.do === 'promote') await this.#promote(caller);
      else if (step.do === 'release')
        await caller.apply(deployment('web', { image: `${++this.#releases}-${step.flaw}` }));
    };
    if (step.do === 'stop agent') Object.assign(this.#diaries.get(step.cluster) ?? {}, { wasAway: true });
    if (step.do !== 'undo' && step.do !== 'promote' && step.do !== 'release')
      await strike(world, step, step.replica % world.replicaCount);
    await world.clock.finish(send()).catch((error: unknown) => {
      if (!hasCode(error, 409) && !hasCode(error, 503)) throw error;
    });
    await world.clock.advance(step.thenMs);
    const crashes = world.warnings.filter((line) => /TypeError|RangeError/.test(line));
    ensure(crashes.length === 0, 'the hub never throws', crashes.join());
    if (this.#broken[0]) throw new Error(this.#broken[0]);
  }

  async checkAtRest(): Promise<void> {
    const images = [...this.#diaries.values()].map(({ image }) => image);
    ensure(
      images.every((image) => numberOf(image) === this.#releases),
      'a good release reaches every cluster',
      images.join(),
    );
    const stored = await this.world.clock.finish(this.world.caller('admin').get(APP));
    ensure(
      holds(stored, 'RolledOut') && holds(stored, 'Ready'),
      'a rollout that is done says so',
      JSON.stringify(stored?.status),
    );
  }

  /** An approval is noted before it is given, since a cluster can get its order before the caller gets the reply. */
  async #promote(caller: Caller): Promise<void> {
    const { revision, groups } = await caller.act(APP, 'promote', { wave: 'prod' }, true);
    for (const { after } of groups.flatMap(({ changes }) => changes))
      this.#promoted.add(numberOf(contentOf(after as KubeObject)));
    await caller.act(APP, 'promote', { wave: 'prod', revision });
  }

  #isHealthy({ env, startedAt }: Diary, image: string, forMs = 0): boolean {
    return !image.endsWith(env) && Date.now() >= (startedAt.get(image) ?? Infinity) + STARTUP_MS + forMs;
  }

  #verdict(name: string, diary: Diary, object: KubeObject): Verdict {
    const { image: current = '' } = diary;
    if (object.kind === 'Job') {
      const isKnown = [...diary.checks.keys()].some((image) => diary.checks.get(image).has(object.metadata.name));
      if (!isKnown) diary.checks.add(current, object.metadata.name);
      this.#require(diary.checks.get(current).size <= 1, 'no check is repeated', `${name} checked ${current} again`);
      return current.endsWith('check') ? 'failed' : 'healthy';
    }
    if (object.kind !== 'Deployment') return 'healthy';
    const image = contentOf(object) ?? '';
    if (image !== current) {
      if (diary.env === 'prod' && !diary.startedAt.has(image)) this.#checkEntry(name, diary, image);
      diary.image = image;
      if (!diary.startedAt.has(image)) diary.startedAt.set(image, Date.now());
      setTimeout(() => this.world.agent(name).reconsider(), STARTUP_MS);
    }
    return this.#isHealthy(diary, image) ? 'healthy' : 'unhealthy';
  }

  #checkEntry(name: string, diary: Diary, image: string): void {
    const { soakSeconds, maxConcurrent, approval, unreachable } = this.gates;
    const inWave = (env: string): Diary[] => [...this.#diaries.values()].filter((other) => other.env === env);
    const inDev = (test: (other: Diary) => boolean): boolean =>
      inWave('dev')[unreachable === 'Skip' ? 'some' : 'every'](test);
    const detail = `${name} got ${image}`;
    this.#require(
      inDev((dev) => this.#isHealthy(dev, image, soakSeconds * 1000)),
      'no soak is skipped',
      detail,
    );
    this.#require(
      !image.endsWith('check') && inDev(({ checks }) => checks.get(image).size > 0),
      'no wave is entered before the last has passed',
      detail,
    );
    this.#require(
      approval !== 'Manual' || this.#promoted.has(numberOf(image)),
      'no manual wave is entered without approval',
      detail,
    );
    const isCounted = ({ wasAway }: Diary): boolean => unreachable === 'Wait' || !wasAway;
    const busy = inWave('prod').filter(
      (other) => other.image === image && isCounted(other) && !this.#isHealthy(other, image),
    );
    const isForward = numberOf(image) > numberOf(diary.image);
    this.#require(
      !isForward || !isCounted(diary) || busy.length < maxConcurrent,
      'maxConcurrent is never exceeded',
      detail,
    );
  }

  /** It is called from an agent's timer, where an error would reach nobody. */
  #require(holdsTrue: boolean, rule: string, detail: string): void {
    if (!holdsTrue) this.#broken.push(`${rule}: ${detail}`);
  }
}

/** Throws if the story breaks a rule. */
export async function playRollout({ replicas, gates, steps }: RolloutStory, pageSizes?: PageSizes): Promise<void> {
  const clusters = Object.fromEntries(Object.entries(FLEET).map(([name, env]) => [name, { env }]));
  const world = await World.create({ clusters, replicas, pageSizes });
  try {
    const { approval, maxConcurrent, ...rest } = gates;
    const wave = (env: string): JsonObject => ({ name: env, clusterSelector: { matchLabels: { env } } });
    const waves = [
      { ...wave('dev'), check: { job: 'smoke' } },
      { ...wave('prod'), approval, maxConcurrent },
    ];
    const run = new RolloutRun(world, gates);
    const release = { do: 'release', flaw: 'none', replica: 0 } as const;
    await run.play({ ...release, thenMs: 0 });
    for (const object of [
      job('smoke'),
      subscription('app', [deployment('web')], { rollout: { ...rest, waves, progressDeadlineSeconds: 15 } }),
    ])
      await world.clock.finish(world.caller('admin').apply(object));
    for (const step of steps) await run.play(step);
    await mend(world);
    await run.play({ ...release, thenMs: REST_MS });
    await checkRecount(world);
    await run.play({ do: 'promote', replica: 0, thenMs: REST_MS });
    await run.checkAtRest();
  } finally {
    await world.end();
  }
}
