import { collectDefaultMetrics, Counter, Gauge, Histogram, Registry } from 'prom-client';

export class Metrics {
  readonly registry = new Registry();
  readonly delivery = new Histogram({
    name: 'umbra_agent_delivery_seconds',
    help: 'From the arrival of an order until it is carried out.',
    labelNames: ['state'],
    buckets: [0.005, 0.025, 0.1, 0.5, 2, 10, 60],
    registers: [this.registry],
  });
  readonly repairs = this.#counter('drift_repairs_total', 'Objects that were put back.');
  readonly proxied = this.#counter('proxied_requests_total', 'Requests carried to the API server.');
  readonly connections = this.#counter('connections_total', 'Tunnels opened to the hub.');

  collectProcessMetrics(): void {
    collectDefaultMetrics({ register: this.registry, eventLoopMonitoringPrecision: 100 });
  }

  gauge(name: string, help: string, read: () => number): void {
    const gauge: Gauge = new Gauge({
      name: `umbra_agent_${name}`,
      help,
      registers: [this.registry],
      collect: () => gauge.set(read()),
    });
  }

  #counter(name: string, help: string): Counter {
    return new Counter({ name: `umbra_agent_${name}`, help, registers: [this.registry] });
  }
}
