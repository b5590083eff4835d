import { expect, it } from 'vitest';
import { entryOf, search } from './entries.js';

const entry = (kind, name, labels = {}, spec = {}) =>
  entryOf({ apiVersion: 'v1', kind, metadata: { namespace: 'shop', name, labels }, spec });
const ENTRIES = [
  entry('Job', 'migrate', {}, { roles: [{ pod: { containers: [{ image: 'example/web:2' }] } }] }),
  entry('Service', 'old-web'),
  entry('Pod', 'web~c2'),
  entry('Service', 'web-admin', { tier: 'Front' }),
  entry('Service', 'web'),
];
const found = (query) => search(ENTRIES, query).map(({ key }) => key.split('/')[2]);

it('ranks a whole name, its start, a part and then an image, with templates before what is bound', () => {
  expect(found('web')).toEqual(['web', 'web~c2', 'web-admin', 'old-web', 'migrate']);
});

it('needs every word, in any case', () => {
  expect([found('pod C2'), found('tier=front web'), found('web nothing')]).toEqual([['web~c2'], ['web-admin'], []]);
});

it("puts a cluster's volume before one whose name happens to contain that cluster's", () => {
  const volume = (name) => entryOf({ apiVersion: 'v1', kind: 'PersistentVolume', metadata: { name } });
  const hits = search([volume('pvc-0c27~c1'), volume('pvc-91a1~c2')], 'pvc- c2');
  expect(hits.map(({ cluster }) => cluster)).toEqual(['c2', 'c1']);
});
