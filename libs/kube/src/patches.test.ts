import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { jsonPatch } from './json-patch.js';
import { canonicalJson } from './json.js';
import { mergePatch } from './merge-patch.js';
import { jsonEqual, type Json } from './object.js';
import { strategicMergePatch } from './strategic-merge-patch.js';
import { builtin, document, objectsOver, orRefusal, SEEDED } from './testing/arbitraries.js';

/** Objects are shared between callers, and all of them share one prototype. */
function changesNothingInPlace(inputs: Json[], action: () => unknown): void {
  const before = canonicalJson(inputs);
  orRefusal(action);
  expect(canonicalJson(inputs)).toBe(before);
  expect(Object.keys(Object.prototype)).toEqual([]);
}

describe('a merge patch', () => {
  it('does no more the second time', () => {
    const settles = fc.property(document, document, (doc, patch) =>
      jsonEqual(mergePatch(mergePatch(doc, patch), patch), mergePatch(doc, patch)),
    );
    fc.assert(settles, SEEDED);
  });

  it('changes nothing in place', () => {
    fc.assert(
      fc.property(document, document, (doc, patch) =>
        changesNothingInPlace([doc, patch], () => mergePatch(doc, patch)),
      ),
      SEEDED,
    );
  });
});

describe('a JSON patch', () => {
  const pointer = fc
    .array(fc.constantFrom('/a', '/b', '/0', '/-', '/-1', '/a~1b', '/__proto__', '/constructor', 'x'), { maxLength: 3 })
    .map((steps) => steps.join(''));
  const op = fc.constantFrom('add', 'remove', 'replace', 'move', 'copy', 'test', 'other');
  const operation = fc.record({ op, path: pointer, from: pointer, value: document }, { requiredKeys: ['op'] });

  it('is applied or refused, and changes nothing in place', () => {
    const holds = fc.property(document, fc.array(operation, { maxLength: 3 }), (doc, patch) =>
      changesNothingInPlace([doc, patch], () => jsonPatch(doc, patch)),
    );
    fc.assert(holds, SEEDED);
  });

  it('does what its operations do one at a time', () => {
    const path = fc.constantFrom('/a', '/b', '/a/a', '/a/b', '/b/a', '/a/a/b');
    const fitting = fc.record({
      op: fc.constantFrom('add', 'move', 'copy', 'remove'),
      path,
      from: path,
      value: document,
    });
    const agrees = fc.property(fc.array(fitting, { maxLength: 8 }), (operations) => {
      const doc = { a: { a: { b: 1 } }, b: {} };
      let expected: Json = doc;
      const applied = [];
      for (const one of operations) {
        orRefusal(() => {
          expected = JSON.parse(JSON.stringify(jsonPatch(expected, [one])));
          applied.push(one);
        });
      }
      expect(canonicalJson(jsonPatch(doc, applied))).toBe(canonicalJson(expected));
      expect(doc).toEqual({ a: { a: { b: 1 } }, b: {} });
    });
    fc.assert(agrees, SEEDED);
  });

  it('names the operation that failed', () => {
    expect(() =>
      jsonPatch({ a: [] }, [
        { op: 'add', path: '/a/-', value: 1 },
        { op: 'remove', path: '/a/1' },
      ]),
    ).toThrow(/operation 1 .*no index "1"/);
  });
});

describe('a strategic merge patch', () => {
  const pod = builtin('Pod');

  it('is a merge patch where no list or directive is involved', () => {
    const listless = (value: Json): boolean => !canonicalJson(value).includes('[');
    const agrees = fc.property(document, document.filter(listless), (doc, patch) =>
      jsonEqual(strategicMergePatch(doc, patch, pod), mergePatch(doc, patch)),
    );
    fc.assert(agrees, SEEDED);
  });

  it('is applied or refused, whatever its directives, and changes nothing in place', () => {
    const keys = [
      'containers',
      'env',
      'name',
      '$patch',
      '$retainKeys',
      '$setElementOrder/containers',
      '$deleteFromPrimitiveList/env',
      '__proto__',
    ];
    const spec = objectsOver(keys, fc.constantFrom('name', 'delete', 'replace', 'containers', null, 1));
    const holds = fc.property(spec, spec, (doc, patch) =>
      changesNothingInPlace([doc, patch], () => strategicMergePatch({ spec: doc }, { spec: patch }, pod)),
    );
    fc.assert(holds, SEEDED);
  });

  it('names the key that an item lacks', () => {
    expect(() => strategicMergePatch({}, { spec: { containers: [{ image: 'a' }] } }, pod)).toThrow(
      /spec\.containers .* no name/,
    );
  });
});
