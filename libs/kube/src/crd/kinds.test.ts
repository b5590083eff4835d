import fc from 'fast-check';
import { expect, it } from 'vitest';
import { builtinSchema, SCHEMA_PROPS } from '../builtin/table.js';
import { conform } from '../conform.js';
import { withDefaults } from '../defaults.js';
import { compileJsonPath } from '../json-path.js';
import type { Json, JsonObject, KubeObject } from '../object.js';
import { builtin, document, SEEDED } from '../testing/arbitraries.js';
import { shaped } from '../testing/shaped.js';
import { validateObject, validateValue } from '../validate.js';
import { compareVersions, kindsOfCrd } from './kinds.js';

function definitionWith(spec: Json): KubeObject {
  const versions = [
    { name: 'v1', served: true, storage: true, schema: { openAPIV3Schema: { type: 'object', properties: { spec } } } },
  ];
  return {
    apiVersion: 'apiextensions.k8s.io/v1',
    kind: 'CustomResourceDefinition',
    metadata: { name: 'things.x.io' },
    spec: { group: 'x.io', scope: 'Cluster', names: { plural: 'things', kind: 'Thing' }, versions },
  };
}

it('can judge any object by any definition that passes validation', () => {
  const crdKind = builtin('CustomResourceDefinition');
  const type = fc.constantFrom('object', 'array', 'string', 'integer');
  const schemas = fc
    .tuple(shaped(builtinSchema(SCHEMA_PROPS), 3), type)
    .map(([rest, name]) => ({ ...(rest as JsonObject), type: name }));
  let served = 0;
  const judges = fc.property(schemas, document, (schema, spec) => {
    const { value, causes } = conform(definitionWith(schema), crdKind.schema, { builtin: true });
    const crd = withDefaults(value as KubeObject, crdKind.schema);
    if (causes.length > 0 || validateObject(crd, undefined, crdKind).length > 0) return;
    const [kind] = kindsOfCrd(crd);
    const typed = conform({ spec }, kind!.schema, { builtin: false });
    for (const { field } of [...typed.causes, ...validateValue(typed.value, kind!.schema, false)])
      expect(field).toMatch(/^spec/);
    served++;
  });
  fc.assert(judges, SEEDED);
  expect(served).toBeGreaterThan(0);
});

it('matches a pattern that would never end in a backtracking engine', () => {
  const [kind] = kindsOfCrd(definitionWith({ type: 'string', pattern: '^(a+)+$' }));
  expect(validateValue({ spec: `${'a'.repeat(1000)}!` }, kind!.schema, false)).toMatchObject([{ field: 'spec' }]);
});

it('prefers versions as Kubernetes does', () => {
  const preferred = ['v10', 'v2', 'v1', 'v11beta2', 'v3beta1', 'v12alpha1', 'v11alpha2', 'foo1', 'foo10'];
  expect(preferred.toReversed().sort(compareVersions)).toEqual(preferred);
});

it.each([
  ['.a.list[0].type', 'Synced'],
  ['.a.list[-1].type', 'Ready'],
  ['.a.list[*].status', 'False'],
  ['.a.list[?(@.type == "Ready")].status', 'True'],
  [".a.list[?(@.type!='Synced')].status", 'True'],
  ['.a.x\\.io/b', 1],
  [".a['x.io/b']", 1],
  ['.a.constructor', undefined],
  ['.a[', undefined],
])('finds the cell at %s', (path, cell) => {
  const list = [
    { type: 'Synced', status: 'False' },
    { type: 'Ready', status: 'True' },
  ];
  expect(compileJsonPath(path)({ a: { list, 'x.io/b': 1 } })).toBe(cell);
});
