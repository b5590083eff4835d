import * as Type from 'typebox';
import { choice, count, flag, optional, selector, text, texts, time } from './fields.js';

/** A number of clusters, or a share of a wave such as `25%`. */
const amount = (description: string): Type.TUnsafe<number | string> =>
  Type.Unsafe<number | string>({ description, 'x-kubernetes-int-or-string': true });

const window = Type.Object({
  schedule: text('When it opens, as five cron fields.', { maxLength: 200 }),
  duration: text('How long it stays open, such as 6h or 1h30m.', { maxLength: 20 }),
  timeZone: optional(text('An IANA name, such as Europe/Berlin. The default is UTC.', { maxLength: 100 })),
});

const wave = Type.Object({
  name: optional(text('The default is its position, from 1.')),
  count: optional(count('So many more clusters, in order of name.', { minimum: 1 })),
  percent: optional(count('This share of all chosen clusters, rounded up.', { minimum: 1, maximum: 100 })),
  clusterSelector: optional(selector('The clusters with these labels.')),
  check: optional(
    Type.Object(
      { job: text("A Job in the Subscription's namespace.", { minLength: 1 }) },
      { description: "Runs once for each Revision in each of the wave's clusters, and must complete." },
    ),
  ),
  approval: optional(choice('Manual waits for `kubectl umbra promote --wave`.', ['Automatic', 'Manual'])),
  maxConcurrent: optional(amount('How many of its clusters are updated at a time. A share is rounded up.')),
  windows: optional(Type.Array(window, { description: 'An update starts only while one is open.', maxItems: 20 })),
});

export const rolloutSpec = Type.Object(
  {
    waves: Type.Array(wave, { description: 'Clusters in no wave go last.', minItems: 1, maxItems: 50 }),
    soakSeconds: optional(count('How long a wave must stay healthy before the next starts.')),
    progressDeadlineSeconds: optional(
      count('A cluster that is not healthy for so long has failed. By default there is no deadline.', { minimum: 1 }),
    ),
    maxFailures: optional(amount("How many of a wave's clusters may fail. A share is rounded down. The default is 0.")),
    onFailure: optional(choice('What to do when more fail. The default is Halt.', ['Halt', 'Undo'])),
    unreachable: optional(
      choice('Whether a wave waits for a cluster that is offline or frozen. The default is Wait.', ['Wait', 'Skip']),
    ),
  },
  { description: 'Sends each change in waves.' },
);

export const rolloutStatus = Type.Object(
  {
    wave: count('The wave under way, from 1.'),
    waves: count('How many there are.'),
    done: flag('Whether all have gone.'),
  },
  { description: 'How far the latest change has got.' },
);

export const waveStatus = Type.Object({
  name: text("The wave's name, or its position. Clusters in no wave are in `rest`."),
  revision: optional(count('The Revision that it is at, or on its way to.')),
  state: choice('How that Revision stands in it.', [
    'Idle',
    'Updating',
    'WaitingForWindow',
    'WaitingForClusters',
    'WaitingForDependency',
    'Checking',
    'Soaking',
    'Passed',
    'Halted',
    'Undone',
  ]),
  message: text('The same, in a sentence.'),
  until: optional(time('When the soak ends, a window opens or the first deadline falls.')),
  next: optional(
    Type.Object(
      {
        revision: count('Its number.'),
        reason: choice('What it waits for.', ['WaitingForApproval', 'WaitingForWindow']),
        message: text('The same, in a sentence.'),
        until: optional(time('When a window opens.')),
      },
      { description: 'A newer Revision that has passed the wave before, and waits to enter this one.' },
    ),
  ),
  clusters: count('How many clusters it has.'),
  healthy: count('How many of them have been healthy on its Revision.'),
  failed: optional(texts('Up to 20 clusters in which its Revision has failed.')),
  skipped: optional(texts('Up to 20 clusters that were skipped, and have yet to catch up.')),
});

export type Wave = Type.Static<typeof wave>;
export type RolloutWindow = Type.Static<typeof window>;
export type RolloutSpec = Type.Static<typeof rolloutSpec>;
export type WaveStatus = Type.Static<typeof waveStatus>;
