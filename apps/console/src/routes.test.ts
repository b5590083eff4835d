import { objectKey } from '@umbra/api';
import fc from 'fast-check';
import { expect, it } from 'vitest';
import { objectUrl, routeOf } from './routes.js';

const pathOf = (url) => new URL(url, 'http://console').pathname;
// What Kubernetes allows of the freest names, which are RBAC's.
const names = fc.string({ unit: 'grapheme', minLength: 1 }).filter((name) => !/[/%]|^\.\.?$/.test(name));

it('leads back from the URL of any object to that object', () => {
  fc.assert(
    fc.property(fc.constantFrom('', 'shop'), names, (namespace, name) => {
      const key = objectKey('Role.rbac.authorization.k8s.io', namespace, name);
      expect(routeOf(pathOf(objectUrl(key)))).toEqual({ view: 'object', key });
    }),
    { seed: 1 },
  );
});

it('gives Clusters and Subscriptions their own views', () => {
  expect(routeOf(objectUrl('Cluster.umbra.dev//c1'))).toEqual({ view: 'cluster', name: 'c1' });
  expect(routeOf(objectUrl('Subscription.apps.clusternet.io/a/b'))).toEqual({
    view: 'subscription',
    namespace: 'a',
    name: 'b',
  });
});

it.each(['/ui/clusters', '/ui/clusters/%', '/ui/clusters/a%2Fb', '/ui/objects/Pod//x', '/ui/change/more'])(
  'has no view at %s',
  (path) => {
    expect(routeOf(path)).toEqual({ view: 'unknown' });
  },
);
