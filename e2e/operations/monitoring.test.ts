import { copyFileSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { parseYaml } from '@umbra/kube';
import { afterAll, beforeAll, describe, expect, it } from 'vitest';
import {
  applyAll,
  canRunPrometheus,
  configMap,
  Daemon,
  freePort,
  run,
  startFleet,
  subscription,
} from '../harness/index.js';

const ROOT = fileURLToPath(new URL('../..', import.meta.url));
const read = (path) => readFileSync(join(ROOT, path), 'utf8');
const PAGE = read('docs/monitoring.md');
const RULES = parseYaml(read('deploy/monitoring/alerts.yaml')).groups.flatMap(({ rules }) => rules);
const QUERIES = JSON.parse(read('deploy/monitoring/dashboard.json')).panels.flatMap(({ title, targets }) =>
  targets.map(({ expr }) => [title, expr.replaceAll('$__rate_interval', '1m')]),
);

const hasPrometheus = canRunPrometheus();

describe('the alert rules', () => {
  it.runIf(hasPrometheus)('pass their tests', async () => {
    const { stdout } = await run('promtool', ['test', 'rules', join(ROOT, 'deploy/monitoring/alerts.test.yaml')]);
    expect(stdout).toContain('SUCCESS');
  });

  it('each have a test and a remedy', () => {
    const names = RULES.map(({ alert }) => alert);
    const { tests } = parseYaml(read('deploy/monitoring/alerts.test.yaml'));
    expect(tests.map((test) => test.alert_rule_test[0].alertname)).toEqual(names);
    expect(PAGE.match(/(?<=^\| `)Umbra\w+/gm)).toEqual(names);
  });
});

describe.runIf(hasPrometheus)('a Prometheus that is set up as the manual says', () => {
  let fleet, prometheus, api;
  const query = async (expr) => {
    const answer = await (await fetch(`${api}/query?${new URLSearchParams({ query: expr })}`)).json();
    expect(answer, expr).toMatchObject({ status: 'success' });
    return answer.data.result.map(({ value }) => Number(value[1]));
  };

  beforeAll(async () => {
    fleet = await startFleet({ clusters: 1, controllers: false });
    const { hub } = fleet;
    const folder = hub.dataDir;
    for (const [, words, file] of PAGE.matchAll(/^kubectl umbra (.*?)(?: > (\S+))?$/gm)) {
      const { stdout } = await hub.umbra(words.split(' '));
      if (file) writeFileSync(join(folder, file), stdout);
    }
    const scrape = /```yaml\n([^]*?)```/.exec(PAGE)[1].replace('8443', hub.port);
    copyFileSync(join(ROOT, 'deploy/monitoring/alerts.yaml'), join(folder, 'alerts.yaml'));
    const settings = 'global: { scrape_interval: 500ms, evaluation_interval: 500ms }\nrule_files: [alerts.yaml]\n';
    writeFileSync(join(folder, 'prometheus.yml'), settings + scrape);
    const address = `127.0.0.1:${await freePort()}`;
    api = `http://${address}/api/v1`;
    const args = ['--config.file=prometheus.yml', '--storage.tsdb.path=series', `--web.listen-address=${address}`];
    const ready = async () => (await query('up == 1')).length > 0;
    prometheus = new Daemon({ name: 'prometheus', program: 'prometheus', args, folder, ready });
    await prometheus.start();
  });
  afterAll(async () => {
    await prometheus?.kill();
    await fleet?.stop();
  });

  it('sees a delivery, drift and a lost cluster, and begins to alert', async () => {
    const { hub, clusters } = fleet;
    const settings = (key) => configMap('default/settings', { key });
    await applyAll(hub, settings('one'), subscription('default/app', [settings('')]));
    await expect.poll(() => query('umbra_hub_subscription_ready{namespace="default",subscription="app"}')).toEqual([1]);
    await applyAll(hub, settings('two'));
    await expect.poll(() => query('umbra_hub_delivery_seconds_count')).toEqual([2]);
    await clusters[0].client.delete(settings(''));
    await expect.poll(() => query('umbra_hub_cluster_drift_repairs_total{cluster="c1"}')).toEqual([1]);
    expect(await query('ALERTS')).toEqual([]);
    await clusters[0].agent.kill();
    await expect.poll(() => query('ALERTS{alertname="UmbraClusterNotReady",cluster="c1"}')).toEqual([1]);
    await expect.poll(() => query('ALERTS{alertname="UmbraSubscriptionNotReady",subscription="app"}')).toEqual([1]);
  });

  it.each(QUERIES)('has data for the panel "%s"', async (_title, expr) => {
    const values = await query(expr);
    expect(values).not.toEqual([]);
    expect(values).not.toContain(NaN);
  });

  it('has every metric that a rule or the manual names', async () => {
    const tables = [...PAGE.matchAll(/^\| `(umbra_hub_\w*)….*\n.*\n((?:\|.*\n)+)/gm)];
    const documented = tables.flatMap(([, prefix, rows]) =>
      rows.match(/^\|[^|]*/gm).flatMap((cell) => [...cell.matchAll(/`(\w+)[`{]/g)].map(([, name]) => prefix + name)),
    );
    expect(tables).toHaveLength(3);
    for (const name of [...documented, ...RULES.flatMap(({ expr }) => expr.match(/umbra_hub_\w+/g))])
      expect(await query(`{__name__=~"${name}(_count)?"}`), name).not.toEqual([]);
  });
});
