import { writeFileSync } from 'node:fs';
import { cpus, totalmem } from 'node:os';
import { parseArgs } from 'node:util';
import { messageOf } from '@umbra/kube';
import { Teardown } from '../harness/teardown.js';
import { chartOf } from './chart.js';
import { isMissed, tableOf, withUnit, type Figure, type Part } from './figure.js';
import { api } from './parts/api.js';
import { burst } from './parts/burst.js';
import { charts } from './parts/charts.js';
import { webConsole } from './parts/console.js';
import { copy } from './parts/copy.js';
import { edit } from './parts/edit.js';
import { fleetPart, growth } from './parts/fleet.js';
import { history } from './parts/history.js';
import { longRequests } from './parts/long-requests.js';
import { pilingUp } from './parts/piling-up.js';
import { pods } from './parts/pods.js';
import { proxy } from './parts/proxy.js';
import { replicas } from './parts/replicas.js';
import { revisions } from './parts/revisions.js';
import { tenant } from './parts/tenant.js';
import { stall } from './parts/stall.js';
import { volume } from './parts/volume.js';
import { sizeNamed } from './size.js';

const PARTS: Record<string, Part> = {
  edit,
  burst,
  proxy,
  api,
  clusters: growth({ clusters: 100, templates: 100 }, { clusters: 1000, templates: 100 }),
  templates: growth({ clusters: 10, templates: 1000 }, { clusters: 10, templates: 10_000 }),
  postgres: fleetPart({ clusters: 100, templates: 100, store: 'postgres' }),
  crd: fleetPart({ clusters: 100, templates: 100, store: 'crd' }),
  replicas: replicas({ clusters: 2000, templates: 10, store: 'postgres' }),
  'large-replicas': replicas({ clusters: 5000, templates: 10, store: 'postgres' }),
  revisions,
  history,
  charts,
  tenant,
  'long-requests': longRequests,
  'piling-up': pilingUp,
  stall,
  copy,
  volume,
  pods,
  console: webConsole,
};

function partNamed(name: string): Part {
  const size = sizeNamed(name);
  const part = size ? fleetPart(size) : PARTS[name];
  if (part) return part;
  throw new Error(
    `choose from ${Object.keys(PARTS).join(', ')}, or give clusters by templates, such as 10000x10, 100x100-crd or 1000x100@0.1.0`,
  );
}

/** What a part measured before it failed is kept, since that shows what gave out. */
async function measure(name: string, part: Part): Promise<Figure[]> {
  const figures: Figure[] = [];
  const teardown = new Teardown();
  const started = performance.now();
  let failure = '';
  try {
    for await (const figure of part(teardown)) {
      figures.push(figure);
      console.error(`… ${figure.work}: ${withUnit(figure.measured, figure.unit)}`);
    }
  } catch (error) {
    failure = `\nFAILED: ${messageOf(error)}\n`;
    process.exitCode = 1;
  }
  await teardown.run();
  console.log(`\n## ${name} (${Math.round((performance.now() - started) / 1000)} s)\n\n${tableOf(figures)}${failure}`);
  return figures;
}

try {
  const { values, positionals } = parseArgs({ options: { chart: { type: 'string' } }, allowPositionals: true });
  const chosen = (positionals.length > 0 ? positionals : Object.keys(PARTS)).map((name) => ({
    name,
    part: partNamed(name),
  }));
  console.log(
    `${cpus().length} × ${cpus()[0]?.model}, ${Math.round(totalmem() / 2 ** 30)} GiB, Node ${process.version}`,
  );
  const figures: Figure[] = [];
  for (const { name, part } of chosen) figures.push(...(await measure(name, part)));
  if (values.chart) writeFileSync(values.chart, chartOf(figures));
  if (figures.some(isMissed)) process.exitCode = 1;
} catch (error) {
  console.error(messageOf(error));
  process.exitCode = 1;
}
process.exit();
