import { once } from 'node:events';
import { connect, createServer } from 'node:net';
import { pipeline } from 'node:stream';
import { run, type Cluster } from '../harness/index.js';

export interface Address {
  host: string;
  port: number;
}

/** The sandbox has no kube-proxy. This gives it a Service's address, and passes each connection to a backend. */
export async function serveAddress(
  cluster: Cluster,
  { host, port }: Address,
  backend: () => Promise<Address>,
): Promise<void> {
  await run('ip', ['address', 'replace', `${host}/32`, 'dev', 'node']);
  const server = createServer({ noDelay: true }, (near) => {
    near.on('error', () => near.destroy());
    backend().then(
      (address) => pipeline(near, connect({ ...address, noDelay: true }), near, () => near.destroy()),
      () => near.destroy(),
    );
  });
  await once(server.listen(port, host), 'listening');
  cluster.beforeStop(() => server.close());
}

interface EndpointSlice {
  ports: { name: string; port: number }[];
  endpoints: { addresses: string[]; conditions: { ready: boolean } }[];
}

/** A Service's ready endpoints in turn, as Kubernetes' own controller lists them. */
export function endpointsOf(
  { client }: Cluster,
  namespace: string,
  service: string,
  port = 'https',
): () => Promise<Address> {
  let turn = 0;
  return async () => {
    const { items } = await client.list<EndpointSlice>(
      { apiVersion: 'discovery.k8s.io/v1', kind: 'EndpointSlice', namespace },
      { labelSelector: `kubernetes.io/service-name=${service}` },
    );
    const ready = items.flatMap(({ ports, endpoints }) =>
      endpoints
        .filter(({ conditions }) => conditions.ready)
        .map(({ addresses: [host = ''] }) => ({
          host,
          port: (ports.find(({ name }) => name === port) ?? ports[0])?.port ?? 0,
        })),
    );
    const address = ready[turn++ % ready.length];
    if (!address) throw new Error(`${service} has no ready endpoint`);
    return address;
  };
}
