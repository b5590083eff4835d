import { HUB_USER } from '@umbra/access';
import { digestOf, keyOf, LABEL } from '@umbra/api';
import type { Objects, WatchCache } from '@umbra/apiserver';
import { storedKey } from '@umbra/delivery';
import { numberAt } from '@umbra/interpreter';
import { timestamp, type KubeObject } from '@umbra/kube';
import { RateLimiter } from '@umbra/runtime';
import type { Logger } from 'pino';

export type Happening = {
  type: 'Normal' | 'Warning';
  reason: string;
  message: string;
  /** The cluster that supplied the message, which then needs a Grant for it. */
  cluster?: string;
  /** Keeps it apart from others with its reason, which it would otherwise be counted with. */
  subject?: string;
};

const BURST = 100;
const PER_SECOND = 5;

/** Records Events, as far as a budget allows: they tell a story, and nothing depends on them. */
export class EventRecorder {
  /** Warnings have a budget of their own, so that a flood of good news cannot hide one. */
  readonly #budgets = { Normal: new RateLimiter(PER_SECOND, BURST), Warning: new RateLimiter(PER_SECOND, BURST) };

  constructor(readonly hub: { cache: WatchCache; objects: Objects; log: Logger }) {}

  record(about: KubeObject, happening: Happening): void {
    if (!this.#budgets[happening.type].tryTake()) return;
    this.#write(about, happening).catch((err: unknown) => this.hub.log.debug({ err }, 'cannot record an event'));
  }

  async #write(
    { apiVersion, kind, metadata: { name, namespace, uid } }: KubeObject,
    { type, reason, message, cluster, subject = cluster }: Happening,
  ): Promise<void> {
    const now = timestamp();
    const suffix = Buffer.from(digestOf(`${uid} ${reason} ${subject}`), 'base64url').toString('hex');
    const event: KubeObject = {
      apiVersion: 'v1',
      kind: 'Event',
      metadata: {
        name: `umbra-${suffix}`,
        namespace: namespace ?? 'default',
        labels: cluster ? { [LABEL.cluster]: cluster } : undefined,
      },
      involvedObject: { apiVersion, kind, name, namespace, uid },
      source: { component: 'umbra', host: cluster },
      type,
      reason,
      message: message.slice(0, 1024),
      firstTimestamp: now,
      lastTimestamp: now,
      count: 1,
    };
    const key = storedKey(keyOf(event));
    if (!this.hub.cache.get(key)) await this.hub.objects.create(event, HUB_USER);
    else
      await this.hub.objects.edit(key, HUB_USER, (seen) => ({
        ...seen,
        message: event.message,
        lastTimestamp: now,
        count: numberAt(seen, 'count') + 1,
      }));
  }
}
