import { gzipSync } from 'node:zlib';
import { HELM } from '@umbra/api';
import { toYaml } from '@umbra/kube';
import { describe, expect, it } from 'vitest';
import { annotated, clusterScoped, configMap, job, labelled, manifest, subscription } from '../testing/manifests.js';
import { startScenario } from '../testing/scenario.js';

const ofRelease = (object, name = 'web') =>
  annotated(annotated(object, HELM.releaseName, name), HELM.releaseNamespace, 'shop');
const asHook = (object) => annotated(object, HELM.hook, 'pre-install');
function record(version, objects, hooks = []) {
  const release = {
    manifest: objects.map((object) => `---\n${toYaml(object)}`).join(''),
    hooks: hooks.map((hook) => ({ manifest: toYaml(hook) })),
  };
  const data = { release: btoa(gzipSync(JSON.stringify(release)).toString('base64')) };
  return labelled(manifest('v1', 'Secret', `sh.helm.release.v1.web.v${version}`, { data }), {
    owner: 'helm',
    name: 'web',
  });
}
const feed = subscription('web', [{ kind: '*', helmRelease: 'web' }]);
const [first, second] = [configMap('first'), configMap('second')];

describe('a feed of a Helm release', () => {
  it('has what its records name and Helm has marked, and nothing that only claims to be of it', async () => {
    const { admin, where } = await startScenario();
    const [forged, other, stray] = [configMap('forged'), configMap('other'), asHook(job('stray'))];
    await admin.apply(feed, record(1, [first, other], [asHook(job('migrate'))]));
    await admin.apply(ofRelease(first), asHook(job('migrate')), ofRelease(forged), ofRelease(other, 'another'), stray);
    const objects = [first, job('migrate'), forged, other, stray, record(1, [])];
    expect(objects.map((object) => where(object).length)).toEqual([2, 2, 0, 0, 0, 0]);
  });

  it('keeps what an upgrade drops until Helm deletes it, and for good what Helm keeps', async () => {
    const { admin, where } = await startScenario();
    const kept = annotated(ofRelease(second), HELM.resourcePolicy, 'keep');
    await admin.apply(feed, record(1, [first]), ofRelease(first));
    await admin.apply(record(2, [second]), kept);
    expect([where(first).length, where(second).length]).toEqual([2, 2]);
    await admin.delete(first, record(1, []), record(2, []));
    expect([where(first).length, where(second).length, await admin.condition(feed)]).toEqual([0, 2, 'NothingToSend']);
  });

  it('takes no name or namespace beside it', async () => {
    const { admin } = await startScenario();
    await expect(
      admin.apply(subscription('web', [{ kind: '*', namespace: 'other', helmRelease: 'web' }])),
    ).rejects.toThrow('helmRelease');
  });
});

it('leaves kube-system out of a feed of all Namespaces until it is labelled', async () => {
  const { admin, where } = await startScenario();
  const system = clusterScoped('v1', 'Namespace', 'kube-system');
  await admin.apply(system, subscription('all', [{ apiVersion: 'v1', kind: 'Namespace' }]));
  expect(where(system)).toEqual([]);
  await admin.apply(labelled(system, { team: 'platform' }));
  expect(where(system)).toEqual(['dev', 'prod']);
});
