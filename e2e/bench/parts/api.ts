import type { Client } from '@umbra/client';
import type { Teardown } from '../../harness/teardown.js';
import type { Figure } from '../figure.js';
import { kilobyte, startRig } from '../rig.js';
import { interleaved, ratioOf, repeat, timed } from '../timing.js';

const ROUNDS = { rounds: 3, warmUp: 1 };
const OBJECTS = 1000;
const PATH = '/api/v1/namespaces/direct/configmaps';

type Call = (client: Client, index: number, round: number) => Promise<unknown>;

/** The same calls to the hub, which sends these templates nowhere, and to kube-apiserver. */
export async function* api(teardown: Teardown): AsyncGenerator<Figure> {
  const fleet = await startRig(teardown, { clusters: 1 });
  const clients = { hub: fleet.hub.client, direct: fleet.cluster('c1').client };
  const compare = async (work: string, count: number, call: Call): Promise<Figure> => {
    const rates = await interleaved(ROUNDS, async (side, round) => {
      return count / ((await timed(() => repeat(count, (index) => call(clients[side], index, round)))) / 1000);
    });
    return { work: `${work} a second`, ...ratioOf(rates, 'a second'), moreIsBetter: true, required: 1, aim: 2 };
  };

  yield await compare('Creates', OBJECTS, (client, index, round) =>
    client.create(kilobyte(round === 0 ? `direct/o-${index}` : `hub/o-${round}-${index}`)),
  );
  yield await compare('Server-side applies', OBJECTS, (client, index, round) =>
    client.apply(kilobyte(`direct/o-${index}`, String(round)), { fieldManager: 'bench', force: true }),
  );
  // Replies are read but not parsed, or the client would be what is measured.
  yield await compare('Gets', 2 * OBJECTS, (client, index) => client.text({ path: `${PATH}/o-${index % OBJECTS}` }));
  yield await compare('Lists of 1,000', 32, (client) => client.text({ path: PATH }));
}
