import type { JsonObject } from '@umbra/kube';
import { OWNERSHIP, type Case, type Step } from '../comparison.js';
import { definition, DEFINITIONS, widget } from '../manifests.js';
import { apply, del, get, merge, post, put, strategic } from '../wire.js';

const ALL = '/apis/example.com/v1/namespaces/$NS/widgets';
const ONE = `${ALL}/a`;
const TABLE = 'application/json;as=Table;g=meta.k8s.io;v=v1';
const seed = post(ALL, widget({ size: 2, colour: 'red', parts: [{ name: 'base' }, { name: 'lid', value: 'tin' }] }));
const of = (name: string, ...steps: Step[]): Case => ({ name: `custom object ${name}`, steps });
const create = (name: string, spec: JsonObject): Case => of(name, post(ALL, { ...widget({}), spec }));
const applies = (name: string, ...turns: [manager: string, spec: JsonObject][]): Case =>
  of(`applied ${name}`, ...turns.map(([manager, spec]) => apply(ONE, manager, widget(spec))));

const open = { schema: { openAPIV3Schema: { type: 'object' } } };
const defined = (name: string, crd: JsonObject): Case => {
  // A real server reports a schema's faults under the field names of an older version of this kind.
  return {
    name: `definition ${name}`,
    steps: [post(`${DEFINITIONS}?dryRun=All`, crd)],
    except: [OWNERSHIP, 'causes'],
  };
};
const withField = (name: string, field: JsonObject): Case =>
  defined(name, definition('other.io', { schema: { openAPIV3Schema: { type: 'object', properties: { field } } } }));

export const customCases: Case[] = [
  of('is created, listed and deleted', seed, get(ALL), del(ONE), get(ONE)),
  of('is printed', seed, get(ALL, TABLE), get(ONE, TABLE)),
  of(
    'is selected by field',
    seed,
    get(`${ALL}?fieldSelector=spec.colour=red`),
    get(`${ALL}?fieldSelector=spec.colour=blue`),
    get(`${ALL}?fieldSelector=spec.size=2`),
  ),
  of('needs a version to be updated', seed, put(ONE, widget({}))),
  of('counts generations', seed, merge(ONE, { metadata: { labels: { a: 'b' } } }), merge(ONE, { spec: { size: 3 } })),
  of('takes no strategic merge', seed, strategic(ONE, {})),
  of('needs its type', post(ALL, { metadata: { name: 'a' } })),
  of('is scaled', seed, get(`${ONE}/scale`), merge(`${ONE}/scale`, { spec: { replicas: 5 } }), get(ONE)),
  of('is strict', post(`${ALL}?fieldValidation=Strict`, widget({ extra: 1 }))),
  of('is pruned quietly', post(`${ALL}?fieldValidation=Ignore`, widget({ extra: 1 }))),
  of('takes a bare finalizer', post(ALL, widget({}, { metadata: { finalizers: ['x.io/a'] } })), del(ONE)),
  create('is pruned, with a warning', { extra: 1, free: { kept: [1, { a: null }] } }),
  { ...create('gets a default', { options: {} }), except: [OWNERSHIP] },
  create('keeps a null only where it may', { note: null, code: null }),
  create('takes a number or text', { port: 'http', ratio: 1.5 }),
  create('keeps empty lists', { args: [], settings: {} }),
  create('with a wrong type', { ratio: 'big' }),
  create('above its maximum', { size: 11 }),
  create('below its minimum', { ratio: -1 }),
  create('off its steps', { ratio: 0.7 }),
  create('outside its enum', { colour: 'pink' }),
  create('off its pattern', { code: 'AB' }),
  create('too short', { code: 'a' }),
  create('too long', { code: 'abcdef' }),
  create('with too many items', { args: ['a', 'b', 'c', 'd'] }),
  create('with a repeat in a set', { tags: ['a', 'a'] }),
  create('with a repeated key', { parts: [{ name: 'a' }, { name: 'a' }] }),
  create('without a required field', { parts: [{ value: 'a' }] }),
  { ...create('with a bad time', { since: 'today' }), except: ['causes'] },
  applies(
    'to a keyed list',
    ['m', { parts: [{ name: 'a', value: '1' }] }],
    ['n', { parts: [{ name: 'b' }, { name: 'a', count: 1 }] }],
    ['m', {}],
  ),
  applies('to a set', ['m', { tags: ['a', 'b'] }], ['n', { tags: ['c', 'b'] }], ['m', { tags: [] }]),
  applies('to an atomic list', ['m', { args: ['a'] }], ['n', { args: ['b'] }]),
  applies('to an atomic map', ['m', { selector: { a: '1' } }], ['n', { selector: { b: '1' } }]),
  applies(
    'to free-form fields',
    ['m', { free: { a: { b: 1 }, c: [1] } }],
    ['n', { free: { a: { d: 1 } } }],
    ['m', { size: 1 }],
  ),

  defined('with defaults', definition('other.io', open)),
  defined('under another name', { ...definition('other.io', open), metadata: { name: 'gadgets.other.io' } }),
  defined('with no dot in its group', definition('other', open)),
  defined('in a protected group', definition('other.k8s.io', open)),
  defined('with a bad scope', definition('other.io', open, { scope: 'Global' })),
  defined('with no versions', definition('other.io', open, { versions: [] })),
  defined('with no names', definition('other.io', open, { names: null })),
  defined('with no storage version', definition('other.io', { ...open, storage: false })),
  defined('with no schema', definition('other.io', {})),
  defined(
    'with a bad column',
    definition('other.io', { ...open, additionalPrinterColumns: [{ name: 'A', type: 'list', jsonPath: '.a' }] }),
  ),
  defined(
    'with a bad scale path',
    definition('other.io', {
      ...open,
      subresources: { scale: { specReplicasPath: '.a', statusReplicasPath: '.status.a' } },
    }),
  ),
  withField('with an untyped field', {}),
  withField('with an untyped item', { type: 'array', items: {} }),
  withField('with no items', { type: 'array' }),
  withField('with a list of items', { type: 'array', items: [{ type: 'string' }] }),
  withField('with a reference', { type: 'object', $ref: '#/a' }),
  withField('with a bad pattern', { type: 'string', pattern: '(?=a)' }),
  withField('with a bad default', { type: 'integer', default: 'a' }),
  withField('with a keyless map list', { type: 'array', items: { type: 'object' }, 'x-kubernetes-list-type': 'map' }),
  withField('with a wrong type inside items', { type: 'array', items: { type: 'string', maxLength: 'long' } }),
  withField('with nested schemas', {
    type: 'object',
    additionalProperties: { type: 'array', items: { type: 'string', default: 'a' } },
  }),
];
