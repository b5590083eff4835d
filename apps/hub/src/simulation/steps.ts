import fc from 'fast-check';
import type { AgentFault, ReplicaFault } from './faults.js';

export const CLUSTERS = { c1: 'dev', c2: 'prod', c3: 'prod' } as const;

export type Env = 'dev' | 'prod';
export type Who = 'admin' | 'tenant';
export type ClusterName = keyof typeof CLUSTERS;
/** `a` and `b` are ConfigMaps, and the others are Deployments. */
export type TemplateName = 'a' | 'b' | 'web' | 'api';
export type SubscriptionName = 's1' | 's2';

export const TEMPLATES: TemplateName[] = ['a', 'b', 'web', 'api'];
export const SUBSCRIPTIONS: SubscriptionName[] = ['s1', 's2'];

export type Edit = { name: TemplateName; released: boolean; uses: 'a' | 'b' | null };
export type Subscribe = {
  name: SubscriptionName;
  to: Env | 'all';
  /** `released` is every template with that label. */
  feed: TemplateName | 'released';
  /** The soak of a rollout that goes to dev first. */
  soakSeconds: number | null;
  historyLimit: number;
};

export type Command =
  | ({ do: 'edit' } & Edit)
  | { do: 'delete'; name: TemplateName }
  | ({ do: 'subscribe' } & Subscribe)
  | { do: 'unsubscribe' | 'undo' | 'promote' | 'force'; name: SubscriptionName }
  | { do: 'pause'; name: SubscriptionName; clusters: ClusterName[] }
  | { do: 'relabel'; cluster: ClusterName; env: Env }
  | { do: 'grant'; to: Env | 'all' | 'none' };

export type Fault =
  | AgentFault
  | ReplicaFault
  | { do: 'accept restore' }
  /** The store loses so many of the last commands, and all that followed from them. */
  | { do: 'store goes back'; commands: number };

/** A command by someone, or a fault. It goes to or strikes one replica, and the next step comes `thenMs` later. */
export type Step = ((Command & { who: Who }) | Fault) & { replica: number; thenMs: number };

export type Story = { replicas: number; steps: Step[] };

const cluster = fc.constantFrom<ClusterName>('c1', 'c2', 'c3');
const template = fc.constantFrom<TemplateName>('a', 'web', 'b', 'api');
const subscription = fc.constantFrom<SubscriptionName>('s1', 's2');
const who = fc.constantFrom<Who>('admin', 'admin', 'tenant');
const admin = fc.constant<Who>('admin');
const is = fc.constantFrom;

/** The pauses fall on both sides of every delay that the hub has, so that steps land in the middle of its work. */
const timing = { replica: fc.nat(1), thenMs: is(0, 0, 2, 4, 8, 150, 2010, 3000, 12_000) };
const step = <T extends object>(
  weight: number,
  fields: { [K in keyof T]: fc.Arbitrary<T[K]> },
): fc.WeightedArbitrary<Step> => ({
  weight,
  arbitrary: fc.record({ ...fields, ...timing }) as unknown as fc.Arbitrary<Step>,
});

const anyStep = fc.oneof(
  step(10, { do: is('edit'), who, name: template, released: is(true, true, false), uses: is(null, 'a', 'b') }),
  step(5, {
    do: is('subscribe'),
    who,
    name: subscription,
    to: is('all', 'all', 'dev', 'prod'),
    feed: fc.oneof(is('released'), template),
    soakSeconds: is(null, null, 0, 10),
    historyLimit: is(10, 10, 2),
  }),
  step(2, { do: is('edit'), who: is('tenant'), name: template, released: is(false), uses: is(null) }),
  step(2, { do: is('delete'), who, name: template }),
  step(1, { do: is('unsubscribe'), who, name: subscription }),
  step(4, { do: is('undo', 'undo', 'promote', 'force'), who, name: subscription }),
  step(1, { do: is('pause'), who, name: subscription, clusters: fc.uniqueArray(cluster, { maxLength: 2 }) }),
  step(2, { do: is('relabel'), who: admin, cluster, env: is('dev', 'prod') }),
  step(1, { do: is('grant'), who: admin, to: is('dev', 'all', 'prod', 'none') }),
  step(3, { do: is('disconnect', 'stop agent', 'start agent', 'delay reports'), cluster }),
  step(3, { do: is('restart replica', 'crash leader', 'lag replica', 'stall replica') }),
  step(1, { do: is('accept restore', 'accept restore', 'store goes back'), commands: is(1, 2, 5) }),
);

export const stories: fc.Arbitrary<Story> = fc.record({
  replicas: is(1, 2, 3),
  steps: fc.array(anyStep, { maxLength: 40, size: 'max' }),
});

export function describeSteps(
  replicas: number,
  steps: readonly { do: string; replica: number; thenMs: number }[],
): string[] {
  return steps.map(({ do: action, replica, thenMs, ...details }) => {
    const fields = Object.entries(details).map(([name, value]) => `${name}=${JSON.stringify(value)}`);
    return `  ${[action, ...fields, ...(replicas > 1 ? [`on replica ${replica}`] : [])].join(' ')}, then ${thenMs} ms`;
  });
}

export function describeStory({ replicas, steps }: Story): string {
  return [`With ${replicas} replica(s), and a tenant who may edit in dev:`, ...describeSteps(replicas, steps)].join(
    '\n',
  );
}
