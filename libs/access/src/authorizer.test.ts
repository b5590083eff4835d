import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { Authorizer } from './authorizer.js';
import { checkEscalation } from './escalation.js';
import { intersectRules, ruleAllows } from './policy.js';
import { mintToken, parseToken, secretMatches } from './token.js';

const seeded = { seed: 13, numRuns: 500 };
const user = { name: 'u', groups: ['g'] };
const grant = (spec) => ({ metadata: {}, spec: { subjects: [{ kind: 'Group', name: 'g' }], ...spec } });
const some = (...values) => fc.subarray(values, { minLength: 1 });
const rules = fc.record({
  verbs: some('get', 'create', '*'),
  apiGroups: some('', 'apps', '*'),
  resources: some('pods', 'pods/log', 'secrets', '*'),
  resourceNames: fc.subarray(['a', 'b']),
});
const actions = fc.record({
  verb: fc.constantFrom('get', 'create'),
  group: fc.constantFrom('', 'apps'),
  resource: fc.constantFrom('pods', 'secrets'),
  subresource: fc.constantFrom('', 'log'),
  name: fc.constantFrom('', 'a', 'b'),
});

describe('Grants', () => {
  const grants = fc
    .record({
      rules: fc.array(rules, { maxLength: 2 }),
      namespaces: some('x', 'y', '*'),
      clusterSelector: fc.constantFrom(undefined, {}, { matchLabels: { env: 'dev' } }),
      proxy: fc.boolean(),
    })
    .map(grant);
  const places = fc.record({
    namespace: fc.constantFrom('', 'x', 'y'),
    cluster: fc.constantFrom(undefined, { labels: { env: 'dev' } }, { labels: {} }),
    live: fc.boolean(),
  });

  it('never allows with several what no single one allows', () => {
    fc.assert(
      fc.property(fc.array(grants, { maxLength: 4 }), actions, places, (all, action, place) => {
        expect(new Authorizer(all, 0).allows(user, action, place)).toBe(
          all.some((one) => new Authorizer([one], 0).allows(user, action, place)),
        );
      }),
      seeded,
    );
  });

  it('allows the same whether it is made anew or from an earlier one', () => {
    const named = (all) => all.map((one, at) => ({ ...one, metadata: { name: `g${at}` } }));
    const lists = fc.array(grants, { maxLength: 4 }).map(named);
    fc.assert(
      fc.property(lists, lists, fc.nat(4), actions, places, (before, written, gone, action, place) => {
        const replaced = Math.max(gone, written.length);
        const authorizer = new Authorizer(before, 0);
        const later = new Authorizer(written, 0, { authorizer, withdrawn: before.slice(0, replaced) });
        const allowedBy = (all) => new Authorizer(all, 0).allows(user, action, place);
        expect(later.allows(user, action, place)).toBe(allowedBy([...written, ...before.slice(replaced)]));
        expect(authorizer.allows(user, action, place)).toBe(allowedBy(before));
      }),
      seeded,
    );
  });

  it('tells a user from a group of the same name, and ends at its expiry', () => {
    const read = { verb: 'get', group: '', resource: 'pods', subresource: '', name: '' };
    const brief = [grant({ role: 'view', namespaces: ['x'], expiresAt: new Date(1000).toISOString() })];
    const allows = (who, now) => new Authorizer(brief, now).allows(who, read, { namespace: 'x' });
    expect([allows(user, 999), allows(user, 1000), allows({ name: 'g', groups: [] }, 0)]).toEqual([true, false, false]);
  });
});

it('intersects rules into exactly what both allow', () => {
  fc.assert(
    fc.property(
      fc.array(rules, { maxLength: 3 }),
      fc.array(rules, { maxLength: 3 }),
      actions,
      (left, right, action) => {
        const allows = (list) => list.some((rule) => ruleAllows(rule, action));
        expect(allows(intersectRules(left, right))).toBe(allows(left) && allows(right));
      },
    ),
    seeded,
  );
});

describe('escalation', () => {
  const check = (held, object) =>
    checkEscalation(
      { apiVersion: 'rbac.authorization.k8s.io/v1', metadata: { name: 'r', namespace: 'x' }, ...object },
      {
        authorizer: new Authorizer([grant({ namespaces: ['x'], ...held })], 0),
        user,
        place: { namespace: 'x' },
        template: () => undefined,
      },
    );

  it('passes no role that allows what its writer may not do', () => {
    const plain = rules.filter(({ verbs, resources }) => !(verbs.includes('*') && resources.includes('*')));
    fc.assert(
      fc.property(plain, rules, actions, (held, asked, action) => {
        if (ruleAllows(asked, action) && !ruleAllows(held, action))
          expect(check({ rules: [held] }, { kind: 'Role', rules: [asked] }).denial).toMatch(/does not hold/);
        expect(check({ rules: [held] }, { kind: 'Role', rules: [held] }).denial).toBeUndefined();
      }),
      seeded,
    );
  });

  it('lets a role be bound by those who hold it, or who may bind it', () => {
    const binding = (name) => ({ kind: 'RoleBinding', roleRef: { kind: 'ClusterRole', name } });
    const binder = {
      rules: [
        {
          verbs: ['bind'],
          apiGroups: ['rbac.authorization.k8s.io'],
          resources: ['clusterroles'],
          resourceNames: ['special'],
        },
      ],
    };
    const passes = (held, name) => check(held, binding(name)).denial === undefined;
    expect([
      passes({ role: 'edit' }, 'edit'),
      passes({ role: 'edit' }, 'admin'),
      passes(binder, 'special'),
      passes(binder, 'cluster-admin'),
    ]).toEqual([true, false, true, false]);
  });
});

it('accepts a token only with its own secret', () => {
  const { token, hash } = mintToken('a.b-c');
  const { name, secret } = parseToken(token);
  expect([
    name,
    secretMatches(secret, hash),
    secretMatches(parseToken(mintToken('a.b-c').token).secret, hash),
    secretMatches(secret, ''),
  ]).toEqual(['a.b-c', true, false, false]);
});
