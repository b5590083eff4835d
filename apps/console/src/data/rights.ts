import type { UseQueryResult } from '@tanstack/react-query';
import type { PolicyRule } from '@umbra/api';
import type { ObjectClient } from '@umbra/client/portable';
import { hasCode, messageOf } from '@umbra/kube';
import type { Source } from '../api/mirror.js';
import { useRead } from './read.js';
import { HUB, useConnection } from './watch.js';

export type Ask = {
  verb: string;
  group: string;
  resource: string;
  subresource?: string;
  namespace?: string;
  name?: string;
};

export type Access = {
  user: string;
  isAdministrator: boolean;
  /** What the user may do in each namespace that is theirs, and under `''` what they may do everywhere. */
  rules: Record<string, PolicyRule[]>;
};

/** The key of every query whose answer depends on the user's Grants. */
export const RIGHTS = 'rights';

const AUTHORIZATION = 'authorization.k8s.io/v1';

async function review<Status>(client: ObjectClient, apiVersion: string, kind: string, spec?: object): Promise<Status> {
  const path = `/apis/${apiVersion}/${kind.toLowerCase()}s`;
  return (await client.request<{ status: Status }>({ method: 'POST', path, body: { apiVersion, kind, spec } })).status;
}

async function readAccess(hub: ObjectClient, usual: string | undefined): Promise<Access> {
  const rulesIn = async (namespace: string): Promise<PolicyRule[]> =>
    (await review<{ resourceRules: PolicyRule[] }>(hub, AUTHORIZATION, 'SelfSubjectRulesReview', { namespace }))
      .resourceRules;
  const [{ userInfo }, everywhere] = await Promise.all([
    review<{ userInfo: { username: string; groups: string[] } }>(hub, 'authentication.k8s.io/v1', 'SelfSubjectReview'),
    rulesIn(''),
  ]);
  const isAdministrator = userInfo.groups.includes('system:masters');
  const named = everywhere.flatMap(({ resources, resourceNames = [] }) =>
    resources.includes('namespaces') ? resourceNames : [],
  );
  const namespaces = isAdministrator ? [] : [...new Set([...named, ...(usual ? [usual] : [])])];
  const own = await Promise.all(namespaces.map(async (namespace) => [namespace, await rulesIn(namespace)] as const));
  return { user: userInfo.username, isAdministrator, rules: { '': everywhere, ...Object.fromEntries(own) } };
}

export function useAccess(): UseQueryResult<Access> {
  const { info } = useConnection();
  return useRead([RIGHTS, 'access'], (hub) => readAccess(hub, info.namespace), Infinity);
}

/** Where the user may list a resource, so that nothing is asked for that would be refused. */
export function placesOf({ rules }: Access, group: string, resource: string): Source[] {
  const has = (values: string[], value: string): boolean => values.includes('*') || values.includes(value);
  const lists = (rule: PolicyRule): boolean =>
    has(rule.verbs, 'list') &&
    has(rule.apiGroups, group) &&
    has(rule.resources, resource) &&
    !rule.resourceNames?.length;
  const namespaces = Object.keys(rules).filter((namespace) => rules[namespace]?.some(lists));
  return namespaces.includes('') ? HUB : namespaces.map((namespace) => ({ namespace }));
}

export function usePlaces(group: string, resource: string): Source[] | undefined {
  const { data } = useAccess();
  return data && placesOf(data, group, resource);
}

/** Why the user may not do something, on the hub or live in a cluster. Nothing if they may. */
export function useDenial(ask: Ask | undefined, cluster?: string): string | undefined {
  const connection = useConnection();
  const access = useAccess().data;
  const check = (): Promise<{ allowed: boolean }> =>
    review(connection.clientOf({ cluster }), AUTHORIZATION, 'SelfSubjectAccessReview', { resourceAttributes: ask });
  const { data, error } = useRead([RIGHTS, ask, cluster], ask && access && !access.isAdministrator ? check : undefined);
  if (access?.isAdministrator || data?.allowed) return undefined;
  if (hasCode(error, 403) && cluster) return `No Grant gives you live access to the cluster ${cluster}.`;
  if (!data || !ask) return error ? messageOf(error) : 'Checking your rights…';
  const what = [ask.resource, ask.subresource].filter(Boolean).join('/');
  return `No Grant lets you ${ask.verb} ${what}${ask.namespace ? ` in ${ask.namespace}` : ''}${cluster ? ` in the cluster ${cluster}` : ''}.`;
}

/** For what no Grant can allow. */
export function useAdministratorsOnly(what: string): string | undefined {
  return useAccess().data?.isAdministrator ? undefined : `Only the hub's administrators can ${what}.`;
}
