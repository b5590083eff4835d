import {
  describeKey,
  objectKey,
  parseKey,
  releaseRecordedBy,
  type HelmChart,
  type ObjectKey,
  type Subscription,
} from '@umbra/api';
import { leadsTo, type Interpreters, type Link } from '@umbra/interpreter';
import { groupKindOf, messageOf } from '@umbra/kube';
import { isChart } from '../charts/records.js';
import { isTemplateKind, KIND } from '../schema.js';
import { isConfiguration, phaseOf, restartsOnChange } from './annotations.js';
import type { DeliveryIndex } from './delivery-index.js';
import { checkScopesOf, inScope, JOB, scopesOf, type Scope } from './feeds.js';
import { HELM_RECORD_KINDS, helmRecordsOf, membersOf } from './helm-releases.js';
import { MultiMap } from './multimap.js';
import type { Template } from './source.js';

export type Catalogue = Pick<DeliveryIndex, 'templates' | 'kinds' | 'interpreters' | 'stored'>;

/** A rule that finds `parent`'s dependencies by testing each candidate, and so must see every new one. */
type Search = { parent: ObjectKey; link: Extract<Link, { by: 'test' }> };

const MAX_NOTES = 20;

type Links = { interpreters: Interpreters; links: readonly Link[]; failure: string };

/** A Selection is made anew whenever something may have left it, and then reads only the templates that changed. */
const knownLinks = new WeakMap<Template, Links>();

function linksFrom(template: Template, interpreters: Interpreters): Links {
  const known = knownLinks.get(template);
  if (known?.interpreters === interpreters) return known;
  let failure = '';
  const links = interpreters.dependencies(template.object, (message) => (failure = message));
  const found = { interpreters, links, failure };
  knownLinks.set(template, found);
  return found;
}

/** What a Selection can look out for that covers a template: its key, its kind in its namespace, and its whole namespace. */
export function interestsIn(key: ObjectKey): string[] {
  const { groupKind, namespace } = parseKey(key);
  return [key, `${groupKind}/${namespace}`, `*/${namespace}`];
}

/** The templates that one Subscription wants: its feeds, and all that they depend on. */
export class Selection {
  /** For a dependency, the value is the template that it follows. */
  readonly wanted = new Map<ObjectKey, ObjectKey | undefined>();
  /** Templates that are named but are not on the hub. The value is the template that names one, unless a feed does. */
  readonly missing = new Map<ObjectKey, ObjectKey | undefined>();
  /** What each wanted template names, whether or not it is on the hub. */
  readonly uses = new MultiMap<ObjectKey, ObjectKey>();
  /** The wanted templates that name or find each. */
  readonly users = new MultiMap<ObjectKey, ObjectKey>();
  /** Rules that failed, by what they failed on. */
  readonly ruleErrors = new Map<string, string>();
  readonly interests = new Set<string>();
  /** The Jobs that waves name as their checks. They are wanted, so that Revisions record them, but never sent as they are. */
  readonly checks: ReadonlySet<ObjectKey>;
  /** The wanted templates that name a phase, and those that change with their configuration, as HelmCharts do too. */
  readonly phased = new Set<ObjectKey>();
  readonly restarting = new Set<ObjectKey>();
  readonly #catalogue: Catalogue;
  readonly #onInterest: (interest: string) => void;
  readonly #scopes: Scope[];
  /** For each feed that is a Helm release: its records, and what they name. */
  readonly #releases = new Map<Scope, { records: ReadonlyMap<ObjectKey, unknown>; members: ReadonlySet<ObjectKey> }>();
  readonly #follows: boolean;
  readonly #searches = new Map<string, Search[]>();
  /** What each wanted template's searches have found. */
  readonly #found = new MultiMap<ObjectKey, ObjectKey>();
  /** Each wanted template's links as text, which tells whether an edit has changed what it depends on. */
  readonly #signatures = new Map<ObjectKey, string>();

  constructor(
    subscription: Subscription,
    catalogue: Catalogue,
    onInterest: (interest: string) => void = () => undefined,
  ) {
    this.#catalogue = catalogue;
    this.#onInterest = onInterest;
    const checks = checkScopesOf(subscription);
    this.checks = new Set(checks.map(({ namespace, name }) => objectKey(JOB, namespace, name)));
    this.#scopes = [...scopesOf(subscription, catalogue.kinds), ...checks];
    this.#follows = subscription.spec.dependencies !== 'Ignore';
    const fed = this.#scopes.flatMap((scope) => this.#templatesIn(scope));
    for (const { key } of fed) this.wanted.set(key, undefined);
    this.#follow(fed);
  }

  /**
   * Takes in a change to one template, at a cost that does not depend on the others, and gives the keys that it
   * adds. Gives nothing if something may have dropped out, which only a new Selection can tell.
   */
  absorb(key: ObjectKey): ObjectKey[] | undefined {
    const template = this.#catalogue.templates.get(key);
    const recorded = template && releaseRecordedBy(template.object);
    for (const [{ helmRelease }, { records }] of this.#releases)
      if (records.has(key) || recorded === helmRelease) return undefined;
    const fed =
      template !== undefined &&
      this.#scopes.some(
        (scope) => inScope(scope, template.object) && this.#releases.get(scope)?.members.has(key) !== false,
      );
    const searches = this.#searches.get(interestsIn(key)[1] ?? '') ?? [];
    if (this.wanted.has(key)) {
      if (template) this.#readAnnotations(template);
      const stillThere =
        this.wanted.get(key) === undefined ? fed : template !== undefined && !fed && searches.length === 0;
      return stillThere && template && this.#linksOf(template).signature === (this.#signatures.get(key) ?? '')
        ? []
        : undefined;
    }
    if (!template) return [];
    const finders = searches.filter((search) => this.#finds(search, template)).map(({ parent }) => parent);
    for (const parent of finders) this.#link(parent, key, this.#found);
    const via = fed ? undefined : (this.missing.get(key) ?? finders[0]);
    if (!fed && via === undefined) return [];
    this.missing.delete(key);
    this.wanted.set(key, via);
    return [key, ...this.#follow([template])];
  }

  /** What `template` itself names or finds. */
  dependenciesOf(key: ObjectKey): ObjectKey[] {
    const template = this.#catalogue.templates.get(key);
    return template
      ? this.#linksOf(template)
          .links.flatMap((link) => this.#resolve(template, link))
          .map((found) => found.key)
      : [];
  }

  /** These templates, the workloads that they may restart, and all that any of them brings along. */
  withDependencies(keys: readonly ObjectKey[]): ObjectKey[] {
    const all = new Set(this.restarting.size > 0 && keys.some(isConfiguration) ? [...keys, ...this.restarting] : keys);
    for (const key of all)
      for (const used of [...this.uses.get(key), ...this.#found.get(key)]) if (this.wanted.has(used)) all.add(used);
    return [...all];
  }

  #readAnnotations({ key, object }: Template): void {
    this.phased[phaseOf(object) === undefined ? 'delete' : 'add'](key);
    this.restarting[restartsOnChange(object) || isChart(key) ? 'add' : 'delete'](key);
  }

  #link(parent: ObjectKey, key: ObjectKey, how: MultiMap<ObjectKey, ObjectKey>): void {
    how.add(parent, key);
    this.users.add(key, parent);
  }

  #watch(interest: string): void {
    if (this.interests.has(interest)) return;
    this.interests.add(interest);
    this.#onInterest(interest);
  }

  #templatesOfRelease(scope: Scope, release: string): Template[] {
    const records = helmRecordsOf(this.#catalogue, scope.namespace, release);
    const members = membersOf(records);
    this.#releases.set(scope, { records, members });
    for (const interest of [...HELM_RECORD_KINDS.map((kind) => `${kind}/${scope.namespace}`), ...members])
      this.#watch(interest);
    if (records.size > 0 && members.size === 0)
      this.#noteRuleError(release, `The hub knows no object of the Helm release ${release}: run \`helm upgrade\` once`);
    return [...members]
      .flatMap((key) => this.#catalogue.templates.get(key) ?? [])
      .filter(({ object }) => inScope(scope, object));
  }

  #templatesIn(scope: Scope): Template[] {
    const { templates } = this.#catalogue;
    const { groupKind, namespace, name, helmRelease } = scope;
    if (helmRelease !== undefined) return this.#templatesOfRelease(scope, helmRelease);
    const named = groupKind !== undefined && name !== undefined ? objectKey(groupKind, namespace, name) : undefined;
    this.#watch(named ?? `${groupKind ?? '*'}/${namespace}`);
    if (named && !templates.get(named)) this.missing.set(named, undefined);
    const candidates = (named ? [named] : templates.keysIn(namespace, groupKind)).flatMap(
      (key) => templates.get(key) ?? [],
    );
    return candidates.filter(({ object }) => inScope(scope, object));
  }

  #follow(roots: readonly Template[]): ObjectKey[] {
    const pending = [...roots];
    for (const parent of pending) {
      this.#readAnnotations(parent);
      const { links, signature } = this.#linksOf(parent);
      if (signature !== '') this.#signatures.set(parent.key, signature);
      for (const found of links.flatMap((link) => this.#resolve(parent, link, true))) {
        if (this.wanted.has(found.key)) continue;
        this.wanted.set(found.key, parent.key);
        pending.push(found);
      }
    }
    return pending.slice(roots.length).map(({ key }) => key);
  }

  #linksOf(template: Template): { links: Link[]; signature: string } {
    const { key, object } = template;
    if (isChart(key)) {
      const { valuesFrom = [] } = (object as HelmChart).spec;
      const links = valuesFrom.map(({ kind, name }): Link => ({ apiVersion: 'v1', kind, by: 'name', names: [name] }));
      return { links, signature: links.length === 0 ? '' : JSON.stringify(links) };
    }
    if (!this.#follows) return { links: [], signature: '' };
    const { links: own, failure } = linksFrom(template, this.#catalogue.interpreters);
    const links = [...own];
    if (failure) this.#noteRuleError(key, `${describeKey(key)}: ${failure}`);
    const kind = this.#catalogue.kinds.byGroupKind(groupKindOf(object));
    if (kind?.origin === 'custom') {
      links.push({
        apiVersion: 'apiextensions.k8s.io/v1',
        kind: parseKey(KIND.definition).kind,
        by: 'name',
        names: [`${kind.plural}.${kind.group}`],
      });
    }
    return { links, signature: links.length === 0 ? failure : failure + JSON.stringify(links) };
  }

  /** With `remember`, it also notes what to look out for, so that a template made later is found. */
  #resolve(parent: Template, link: Link, remember = false): Template[] {
    const { templates, kinds } = this.#catalogue;
    const groupKind = groupKindOf(link);
    if (link.by === 'owner' || !isTemplateKind(groupKind)) return [];
    const namespace =
      kinds.byGroupKind(groupKind)?.namespaced === false ? '' : (parent.object.metadata.namespace ?? '');
    if (link.by === 'name') {
      return link.names.flatMap((name) => {
        const key = objectKey(groupKind, namespace, name);
        const found = templates.get(key);
        if (remember) this.#watch(key);
        if (remember) this.#link(parent.key, key, this.uses);
        if (remember && !found && this.missing.get(key) === undefined) this.missing.set(key, parent.key);
        return found ?? [];
      });
    }
    const search = { parent: parent.key, link };
    if (remember) {
      const interest = `${groupKind}/${namespace}`;
      this.#watch(interest);
      this.#searches.set(interest, [...(this.#searches.get(interest) ?? []), search]);
    }
    const found = templates
      .keysIn(namespace, groupKind)
      .flatMap((key) => templates.get(key) ?? [])
      .filter((candidate) => this.#finds(search, candidate));
    if (remember) for (const { key } of found) this.#link(parent.key, key, this.#found);
    return found;
  }

  #finds({ parent, link }: Search, candidate: Template): boolean {
    const pair = `${parent} ${candidate.key}`;
    try {
      this.ruleErrors.delete(pair);
      return leadsTo(link, candidate.object);
    } catch (error) {
      this.#noteRuleError(
        pair,
        `${describeKey(candidate.key)} was skipped as a dependency of ${describeKey(parent)}: ${messageOf(error)}`,
      );
      return false;
    }
  }

  #noteRuleError(subject: string, message: string): void {
    if (this.ruleErrors.size < MAX_NOTES) this.ruleErrors.set(subject, message);
  }
}
