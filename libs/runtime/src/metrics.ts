import type { Store } from '@umbra/store';
import { collectDefaultMetrics, Counter, Gauge, Histogram, Registry } from 'prom-client';

const SECONDS = [0.001, 0.005, 0.025, 0.1, 0.5, 2, 10, 60];

export class Metrics {
  readonly registry = new Registry();
  readonly requests = this.#histogram('request_seconds', 'Requests, other than watches and streams.', [
    'family',
    'verb',
    'code',
  ]);
  readonly delivery = this.#histogram(
    'delivery_seconds',
    "From a template's edit until a cluster reports it applied.",
    [],
  );
  readonly storeWrites = this.#histogram('store_write_seconds', 'Durable writes.', ['outcome']);
  readonly orders = this.#counter('orders_total', 'Orders sent to agents.', ['action']);
  readonly reports = this.#counter('reports_total', 'Reports and bound resources from agents.', ['outcome']);
  readonly #queues = new Map<string, () => number>();

  constructor() {
    collectDefaultMetrics({ register: this.registry, eventLoopMonitoringPrecision: 100 });
    const depths: Gauge = new Gauge({
      name: 'umbra_hub_queue_depth',
      help: "Work that waits in the leader's queues.",
      labelNames: ['queue'],
      registers: [this.registry],
      collect: () => this.#queues.forEach((depth, queue) => depths.set({ queue }, depth())),
    });
  }

  gauge(name: string, help: string, read: () => number): void {
    const gauge: Gauge = new Gauge({
      name: `umbra_hub_${name}`,
      help,
      registers: [this.registry],
      collect: () => gauge.set(read()),
    });
  }

  queue(name: string, depth: () => number): void {
    this.#queues.set(name, depth);
  }

  #histogram(name: string, help: string, labelNames: string[]): Histogram {
    return new Histogram({ name: `umbra_hub_${name}`, help, labelNames, buckets: SECONDS, registers: [this.registry] });
  }

  #counter(name: string, help: string, labelNames: string[]): Counter {
    return new Counter({ name: `umbra_hub_${name}`, help, labelNames, registers: [this.registry] });
  }
}

/** The same store, with `onWrite` told of each write's time and error. */
export function observeWrites(store: Store, onWrite: (seconds: number, error: unknown) => void): Store {
  const timed = async (write: Promise<number>): Promise<number> => {
    const started = performance.now();
    let failure: unknown;
    try {
      return await write;
    } catch (error) {
      throw (failure = error);
    } finally {
      onWrite((performance.now() - started) / 1000, failure);
    }
  };
  return {
    shared: store.shared,
    reportWritesPerSecond: store.reportWritesPerSecond,
    get: (key) => store.get(key),
    list: (prefix, visit) => store.list(prefix, visit),
    put: (key, value, expected) => timed(store.put(key, value, expected)),
    delete: (key, expected) => timed(store.delete(key, expected)),
    watch: (revision, signal) => store.watch(revision, signal),
    revision: () => store.revision(),
    close: () => store.close(),
  };
}
