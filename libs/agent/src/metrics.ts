import { Metrics } from '@umbra/runtime';

export class AgentMetrics extends Metrics {
  readonly delivery = this.histogram(
    'delivery_seconds',
    'From the arrival of an order until it is carried out.',
    ['state'],
    [0.005, 0.025, 0.1, 0.5, 2, 10, 60],
  );
  readonly repairs = this.counter('drift_repairs_total', 'Objects that were put back.');
  readonly proxied = this.counter('proxied_requests_total', 'Requests carried to the API server.');
  readonly connections = this.counter('connections_total', 'Tunnels opened to the hub.');

  constructor() {
    super('umbra_agent');
  }
}
