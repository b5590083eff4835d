import { builtinKinds, valueAt, withValueAt } from '@umbra/kube';
import fc from 'fast-check';
import { expect, it } from 'vitest';
import { traitsOf } from '../families/index.js';
import { authoredPart } from './authored.js';

const LAST_APPLIED = ['metadata', 'annotations', 'kubectl.kubernetes.io/last-applied-configuration'];
const BY_CONTROLLER = { 'pv.kubernetes.io/bound-by-controller': 'yes' };

function object(kind, body, metadata = {}) {
  const { apiVersion } = builtinKinds().find((each) => each.kind === kind);
  return { apiVersion, kind, metadata: { name: 'x', ...metadata }, ...body };
}

/** An object as `kubectl apply` sends its export. `owned` is what its one manager has of the spec. */
function applied(live, owned?) {
  const managedFields = owned && [{ manager: 'kubectl', fieldsV1: { 'f:spec': owned } }];
  const file = { ...live, metadata: { ...live.metadata, uid: 'old', managedFields } };
  return withValueAt(live, LAST_APPLIED, JSON.stringify(file));
}

const kept = (sent, stored?) => authoredPart(sent, stored).object;
const claim = (annotations = {}, more = {}) =>
  object('PersistentVolumeClaim', { spec: { volumeName: 'v', storageClassName: 'fast' } }, { annotations, ...more });

it("drops a claim's volume only if the binder chose it", () => {
  expect(kept(claim(BY_CONTROLLER)).spec).toEqual({ storageClassName: 'fast' });
  expect(kept(claim({ 'pv.kubernetes.io/bind-completed': 'yes' })).spec.volumeName).toBe('v');
});

it("drops a claim's class only if no manager owns it", () => {
  expect(kept(applied(claim(), { 'f:volumeName': {} })).spec).toEqual({ volumeName: 'v' });
  expect(kept(applied(claim(), { 'f:storageClassName': {} })).spec.storageClassName).toBe('fast');
  expect(authoredPart(applied(claim()), undefined)).toMatchObject({ dropped: [], doubtful: ['spec.storageClassName'] });
});

it("drops Kubernetes' finalizers, even from a stored template, and keeps any other", () => {
  const finalizers = ['kubernetes.io/pv-protection', 'example.com/mine', 'external-attacher/disk-example-com'];
  const volume = object('PersistentVolume', {}, { finalizers });
  expect(kept(volume, volume).metadata.finalizers).toEqual(['example.com/mine']);
});

it('keeps a volume reserved for the name of its claim, but not for its UID', () => {
  const claimRef = { namespace: 'shop', name: 'data' };
  const volume = (more) => object('PersistentVolume', { spec: { claimRef: { ...claimRef, ...more } } });
  expect(kept(volume({ uid: 'u', resourceVersion: '7' })).spec).toEqual({ claimRef });
  expect(kept(volume({ uid: 'u' })).spec.claimRef.uid).toBe('u');
});

it("drops a Job's generated selector and labels, and keeps a manual one", () => {
  const uid = { 'controller-uid': 'u' };
  const labels = { ...uid, 'job-name': 'x', app: 'a' };
  const job = (more) =>
    object(
      'Job',
      { spec: { selector: { matchLabels: uid }, template: { metadata: { labels } }, ...more } },
      { labels },
    );
  expect(kept(job({}))).toEqual(
    object('Job', { spec: { template: { metadata: { labels: { app: 'a' } } } } }, { labels: { app: 'a' } }),
  );
  expect(kept(job({ manualSelector: true }))).toEqual(job({ manualSelector: true }));
});

it("drops an aggregated role's rules, and an account's generated token", () => {
  const secrets = [{ name: 'x-token-b2c4d' }, { name: 'x' }, { name: 'other-token-b2c4d' }];
  expect(kept(object('ClusterRole', { aggregationRule: {}, rules: [{ verbs: ['get'] }] })).rules).toBeUndefined();
  expect(kept(applied(object('ServiceAccount', { secrets }))).secrets).toEqual(secrets.slice(1));
});

it.each([
  object('Service', { spec: { clusterIP: '10.0.0.9', ports: [{ port: 80, nodePort: 30080 }] } }),
  applied(object('Service', { spec: { clusterIP: 'None', clusterIPs: ['None'] } })),
  object('Pod', { spec: { nodeName: 'n1', priority: 5 } }),
  object('Job', { spec: { template: { metadata: { labels: { 'job-name': 'x' } } } } }),
  object('ClusterRole', { rules: [{ verbs: ['get'] }] }),
  object('Secret', { data: { token: 'dA==' } }, { annotations: { 'kubernetes.io/service-account.uid': 'u' } }),
  object('PersistentVolume', {}, { annotations: { 'pv.kubernetes.io/provisioned-by': 'disk.example.com' } }),
])('leaves a $kind as a person wrote it, with nothing to say (%#)', (sent) => {
  expect(authoredPart(sent, undefined)).toEqual({ object: sent, dropped: [], doubtful: [] });
});

it('does not hold an old export against a value that a person sets later', () => {
  const stored = kept(applied(object('Pod', { spec: { nodeName: 'old', hostname: 'h' } }), { 'f:hostname': {} }));
  expect(stored.spec).toEqual({ hostname: 'h' });
  expect(kept(withValueAt(stored, ['spec', 'nodeName'], 'new'), stored).spec.nodeName).toBe('new');

  const released = claim(BY_CONTROLLER);
  expect(kept(withValueAt(released, ['spec', 'volumeName'], 'new'), released).spec.volumeName).toBe('new');
});

it('takes no evidence from an annotation that is malformed', () => {
  const pod = object('Pod', { spec: { nodeName: 'n1' } });
  const text = fc.oneof(
    fc.string(),
    fc.json(),
    fc.jsonValue().map((junk) => JSON.stringify({ metadata: { managedFields: [junk] } })),
  );
  fc.assert(
    fc.property(text, (annotation) => {
      expect(kept(withValueAt(pod, LAST_APPLIED, annotation)).spec).toEqual(pod.spec);
    }),
    { seed: 7, numRuns: 200 },
  );
});

it('changes nothing that is stored already, and finds nothing more in its own result', () => {
  const samples = builtinKinds().flatMap(({ kind, groupKind }) => {
    const paths = (traitsOf(groupKind).clusterWritten?.fields ?? [])
      .map(({ path }) => path)
      .filter((path) => !path.includes('*'));
    const fill = (chosen) => chosen.reduce((sent, path) => withValueAt(sent, path, 'value'), object(kind, {}));
    return paths.length > 0 ? [fc.subarray(paths).map(fill)] : [];
  });
  fc.assert(
    fc.property(fc.oneof(...samples), fc.boolean(), (live, tracked) => {
      const sent = applied(live, tracked ? {} : undefined);
      expect(authoredPart(sent, sent)).toEqual({ object: sent, dropped: [], doubtful: [] });
      expect(authoredPart(kept(sent), undefined).dropped).toEqual([]);
      expect(valueAt(kept(sent), ['metadata', 'name'])).toBe('x');
    }),
    { seed: 8, numRuns: 500 },
  );
});
