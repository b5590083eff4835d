import { withValueAt, type JsonObject, type KubeObject } from '@umbra/kube';
import type { Case, Step } from '../comparison.js';
import { manifest } from '../manifests.js';
import { apply, del, get, jsonPatch, merge, post, put } from '../wire.js';

/** What an operator does, on a kind with `/status` and on one without. */
function casesOf(kind: string, statusPath: string): Case[] {
  const all = `/apis/example.com/v1/namespaces/$NS/${kind.toLowerCase()}s`;
  const [one, status] = [`${all}/a`, `${all}/a${statusPath}`];
  const object = (content: JsonObject): KubeObject => manifest('example.com/v1', kind, content);
  const seed = post(all, object({ spec: { size: 1 }, status: { size: 9 } }));
  const reported = merge(status, { status: { size: 2, colour: 'red' } });
  const of = (name: string, ...steps: Step[]): Case => ({
    name: `a ${kind} ${name}`,
    steps: [seed, ...steps, get(one)],
  });
  const parts = (...names: string[]): KubeObject => object({ status: { parts: names.map((name) => ({ name })) } });
  return [
    of('is created with a status'),
    of('has its status patched', reported, jsonPatch(status, [{ op: 'remove', path: '/status/colour' }])),
    of('has its status replaced', (last) => put(status, { ...last, spec: { size: 5 }, status: { size: 3 } })),
    of('has its status removed', reported, (last) => put(status, { ...last, status: undefined })),
    of('has its status written in a dry run', merge(`${status}?dryRun=All`, { status: { size: 4 } })),
    of('needs a version for its status to be replaced', put(status, object({ status: { size: 3 } }))),
    of('refuses a status from a stale read', reported, (_now, stale) =>
      put(status, withValueAt(stale, ['status', 'size'], 7)),
    ),
    of('refuses an invalid status', merge(status, { status: { size: 11 } })),
    of('prunes its status', merge(status, { status: { extra: 1, size: 2 } })),
    of('is replaced with another status', reported, (last) => put(one, { ...last, spec: { size: 4 }, status: {} })),
    of('is patched with a status', reported, merge(one, { spec: { size: 4 }, status: { size: 5 } })),
    of('is applied', reported, apply(one, 'user', object({ spec: { colour: 'red' }, status: { code: 'ab' } }))),
    of(
      'loses the status that a manager no longer applies',
      apply(status, 'first', parts('a', 'b')),
      apply(status, 'second', parts('c')),
      apply(status, 'first', parts('b')),
    ),
    of(
      'has a conflict in its status',
      reported,
      apply(status, 'other', object({ status: { size: 3 } })),
      apply(status, 'other', object({ status: { size: 3 } }), '&force=true'),
    ),
    of('is held by a finalizer', merge(one, { metadata: { finalizers: ['x.io/a'] } }), del(one), reported),
    of('is scaled', reported, merge(`${one}/scale`, { spec: { replicas: 3 } })),
  ];
}

export const hubOnlyCases: Case[] = [...casesOf('Gadget', '/status'), ...casesOf('Gizmo', '')];
