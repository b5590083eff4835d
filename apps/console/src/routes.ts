import { CONSOLE, objectKey, parseKey, type ObjectKey } from '@umbra/api';
import { withQuery, type Query } from '@umbra/client/portable';

export type Route =
  | { view: 'fleet' | 'change' | 'unknown' }
  | { view: 'cluster'; name: string }
  | { view: 'subscription'; namespace: string; name: string }
  | { view: 'object'; key: ObjectKey };

/** Stands for the namespace of an object that has none. No namespace can have this name. */
const NO_NAMESPACE = '-';

const page = (steps: string[], query?: Query): string =>
  withQuery(CONSOLE.pages + steps.map(encodeURIComponent).join('/'), query);

export const fleetUrl = (query?: Query): string => withQuery('/', query);
export const changeUrl = (query?: Query): string => page(['change'], query);
export const clusterUrl = (name: string): string => page(['clusters', name]);

export const subscriptionUrl = (
  { namespace = '', name }: { namespace?: string; name: string },
  query?: Query,
): string => page(['subscriptions', namespace, name], query);

/** The view of any object, which for a Cluster or a Subscription is its own. */
export function objectUrl(key: ObjectKey, query?: Query): string {
  const { groupKind, namespace, name } = parseKey(key);
  if (groupKind === 'Cluster.umbra.dev') return clusterUrl(name);
  if (groupKind === 'Subscription.apps.clusternet.io') return subscriptionUrl({ namespace, name }, query);
  return page(['objects', groupKind, namespace || NO_NAMESPACE, name], query);
}

function stepsOf(path: string): string[] {
  try {
    const steps = path.slice(CONSOLE.pages.length).split('/').map(decodeURIComponent);
    return steps.some((step) => step === '' || step.includes('/')) ? [] : steps;
  } catch {
    return [];
  }
}

export function routeOf(path: string): Route {
  if (path === '/' || path === CONSOLE.pages) return { view: 'fleet' };
  const [area, ...rest] = stepsOf(path);
  const [first = '', second = '', third = ''] = rest;
  switch (`${area} ${rest.length}`) {
    case 'change 0':
      return { view: 'change' };
    case 'clusters 1':
      return { view: 'cluster', name: first };
    case 'subscriptions 2':
      return { view: 'subscription', namespace: first, name: second };
    case 'objects 3':
      return { view: 'object', key: objectKey(first, second === NO_NAMESPACE ? '' : second, third) };
    default:
      return { view: 'unknown' };
  }
}
