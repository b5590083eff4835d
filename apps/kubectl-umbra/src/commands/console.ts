import { once } from 'node:events';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { createInterface } from 'node:readline';
import { loadAssets, OneTimeLinks, serveConsole } from '@umbra/console-server';
import { listenError, stopSignal } from '@umbra/runtime';
import { InvalidArgumentError, type Command } from 'commander';
import { Hub } from '../hub.js';
import { agentChart, consoleFolder } from '../package-files.js';
import { print } from '../terminal/output.js';
import { printable } from '../terminal/text.js';
import { examples } from './examples.js';

type ConsoleOptions = { port?: number; open: boolean };

function parsePort(text: string): number {
  if (!/^\d{1,5}$/.test(text) || Number(text) > 65_535) throw new InvalidArgumentError('Give a port up to 65535.');
  return Number(text);
}

export function addConsole(program: Command): void {
  const command = program
    .command('console')
    .description('See the fleet in a browser, and act on it as yourself')
    .option('--port <number>', 'the port on 127.0.0.1 (default: any that is free)', parsePort)
    .option('--no-open', 'only print the link')
    .addHelpText('after', examples('console', 'console --port 8080 --no-open'))
    .action((options: ConsoleOptions) => Hub.use(command, (hub) => serve(hub, options)));
}

async function serve(hub: Hub, { port = 0, open }: ConsoleOptions): Promise<void> {
  const links = new OneTimeLinks(hub.client, { namespace: hub.namespace, agentChart: agentChart() });
  const server = createServer({ maxHeaderSize: 64 * 1024 });
  const stop = serveConsole(server, await loadAssets(consoleFolder()), links);
  const address = { host: '127.0.0.1', port };
  await once(server.listen(address), 'listening').catch((error: unknown) => {
    throw listenError(error, address, '--port');
  });
  const origin = `http://${address.host}:${(server.address() as AddressInfo).port}`;
  const link = links.issue(origin);
  const stopping = stopSignal();
  print([link]);
  print(
    [printable(`The console of ${hub.client.server}. The link works once: Enter gives another, and Ctrl-C stops.`)],
    process.stderr,
  );
  const input = createInterface({ input: process.stdin }).on('line', () => print([links.issue(origin)]));
  // Where there is no browser to start, the link that was printed is the way in.
  if (open)
    void import('open')
      .then((library) => library.default(link))
      .then(
        (child) => child.on('error', () => undefined),
        () => undefined,
      );
  if (!stopping.aborted) await once(stopping, 'abort');
  input.close();
  stop();
}
