import { once } from 'node:events';
import { createServer, type Server } from 'node:http';
import type { Agent } from '@umbra/agent';
import { listenError } from '@umbra/runtime';

/** Serves probes and metrics in plain HTTP. None of it says anything about the objects in the cluster. */
export async function serveHealth(agent: Agent, address: { host: string; port: number }): Promise<Server> {
  const { registry } = agent.metrics;
  agent.metrics.collectProcessMetrics();
  const server = createServer(({ url = '' }, response) => {
    const path = url.split('?')[0];
    const reply = (code: number, text: string, type = 'text/plain'): void =>
      void response.writeHead(code, { 'content-type': type }).end(text);
    if (path === '/metrics')
      registry.metrics().then(
        (text) => reply(200, text, registry.contentType),
        () => reply(500, 'cannot collect metrics'),
      );
    else if (path === '/livez' || (path === '/readyz' && agent.isConnected)) reply(200, 'ok');
    else if (path === '/readyz') reply(503, 'not connected to the hub');
    else reply(404, 'not found');
  });
  await once(server.listen(address), 'listening').catch((error: unknown) => {
    throw listenError(error, address);
  });
  return server;
}
