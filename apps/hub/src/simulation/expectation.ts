import {
  CLUSTERS,
  type ClusterName,
  type Command,
  type Edit,
  type Env,
  type Subscribe,
  type SubscriptionName,
  type TemplateName,
  type Who,
} from './steps.js';

export type TemplateState = Edit & { value: string; writer: Who };
export type SubscriptionState = Subscribe & {
  owner: Who;
  /** It has been undone since it was last forced forward, and so may not be sending its latest templates. */
  undone?: boolean;
};

/** What people have written to the hub. It is worked out from their commands alone, and shares no code with delivery. */
export type Written = {
  templates: Partial<Record<TemplateName, TemplateState>>;
  subscriptions: Partial<Record<SubscriptionName, SubscriptionState>>;
  envs: Record<ClusterName, Env>;
  tenantMayEdit: Env | 'all' | 'none';
};

export const AT_FIRST: Written = { templates: {}, subscriptions: {}, envs: CLUSTERS, tenantMayEdit: 'dev' };

export const isDeployment = (name: TemplateName): boolean => name === 'web' || name === 'api';

export function afterCommand(written: Written, command: Command, who: Who, value: string): Written {
  const { templates, subscriptions, envs } = written;
  switch (command.do) {
    case 'edit':
      return { ...written, templates: { ...templates, [command.name]: { ...command, value, writer: who } } };
    case 'delete':
      return { ...written, templates: { ...templates, [command.name]: undefined } };
    case 'subscribe': {
      const { owner = who, undone } = subscriptions[command.name] ?? {};
      return { ...written, subscriptions: { ...subscriptions, [command.name]: { ...command, owner, undone } } };
    }
    case 'undo':
    case 'force': {
      const found = subscriptions[command.name];
      const next = found && { ...found, undone: command.do === 'undo' };
      return { ...written, subscriptions: { ...subscriptions, [command.name]: next } };
    }
    case 'unsubscribe':
      return { ...written, subscriptions: { ...subscriptions, [command.name]: undefined } };
    case 'relabel':
      return { ...written, envs: { ...envs, [command.cluster]: command.env } };
    case 'grant':
      return { ...written, tenantMayEdit: command.to };
    default:
      return written;
  }
}

export function hasRights({ tenantMayEdit, envs }: Written, who: Who, cluster: ClusterName): boolean {
  return who === 'admin' || tenantMayEdit === 'all' || tenantMayEdit === envs[cluster];
}

/** A Subscription's feeds, and the ConfigMaps that they use. */
export function selectedBy({ templates }: Written, { feed }: Subscribe): TemplateState[] {
  const fed = Object.values(templates).filter((found) =>
    feed === 'released' ? found?.released : found?.name === feed,
  );
  const used = fed.flatMap(({ name, uses }) => (isDeployment(name) && uses && templates[uses]) || []);
  return [...new Set([...fed, ...used])];
}

export const chooses = ({ envs }: Written, { to }: Subscribe, cluster: ClusterName): boolean =>
  to === 'all' || to === envs[cluster];

/** The Subscriptions that want a template in a cluster, whose owners may send it there, and that have not been undone. */
export function wanting(written: Written, name: TemplateName, cluster: ClusterName): SubscriptionState[] {
  return Object.values(written.subscriptions).filter(
    (found) =>
      found &&
      !found.undone &&
      chooses(written, found, cluster) &&
      hasRights(written, found.owner, cluster) &&
      selectedBy(written, found).some((template) => template.name === name),
  );
}
