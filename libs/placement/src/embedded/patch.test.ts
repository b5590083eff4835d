import { isJsonObject, jsonEqual, jsonPatch, mergePatch, parseYaml } from '@umbra/kube';
import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { Document, parseDocument, visit } from 'yaml';
import { applyPatches } from '../override.js';

const patched = (text: string, patch: unknown, fieldFormat?: 'JSON' | 'YAML'): string => {
  const object = { apiVersion: 'v1', kind: 'ConfigMap', metadata: { name: 'app' }, data: { file: text } };
  const type = Array.isArray(patch) ? 'FieldJSONPatch' : 'FieldMergePatch';
  const value = typeof patch === 'string' ? patch : JSON.stringify(patch);
  const context = { cluster: { name: 'c1', id: '1', labels: {} } } as any;
  return (applyPatches(object, [{ type, fieldPath: '/data/file', fieldFormat, value }], context) as any).data.file;
};

const SETTINGS = `# The shop's settings
country: NO
version: 1.10
level:   info   # or debug
on: push
zip: 01234
password: !secret db
id: 12345678901234567890
limit: .inf

motd: |
    Hello
---
level: other
`;

describe('a patch of an embedded document', () => {
  it.each([
    ['LF', SETTINGS],
    ['CRLF and a BOM', `\uFEFF${SETTINGS.replaceAll('\n', '\r\n')}`],
    ['CR', SETTINGS.replaceAll('\n', '\r')],
    ['an empty document first', `---\n# nothing\n---\n${SETTINGS}`],
  ])('changes only what it names, with %s', (_, text) => {
    expect(patched(text, { level: 'debug' }, 'YAML')).toBe(text.replace('info', 'debug'));
    expect(patched(text, [{ op: 'replace', path: '/level', value: 'debug' }])).toBe(text.replace('info', 'debug'));
  });

  it.each([
    ['a: 1\r\nb: 2', { c: { d: ['NO'] } }, 'a: 1\r\nb: 2\r\nc:\r\n  d:\r\n    - "NO"'],
    ['a: 1 # one\n# two\nb: 2\n', { a: null }, '# two\nb: 2\n'],
    ['a:\n    b: 1\nc: 2\n', { a: { b: null } }, 'a: {}\nc: 2\n'],
    ['a: # none\nb: "x"\n', { a: 1, b: 'z' }, 'a: 1 # none\nb: "z"\n'],
    ['a: NO\n', { a: false }, 'a: false\n'],
    ['on: push\n', { on: 'pull' }, 'on: pull\n'],
    ['on: push\n', 'on: pull', 'on: pull\n'],
    ['a: 1\na: 2\nb: 3\n', { a: null }, 'b: 3\n'],
    ['a: {x, z: 1}\n', { a: { x: 2 } }, 'a: {z: 1, x: 2}\n'],
    ['a: [x: 1]\n', [{ op: 'add', path: '/a/0/z', value: 2 }], 'a: [{x: 1, "z": 2}]\n'],
    ['- a: 1\n  b: 2\n', [{ op: 'remove', path: '/0/a' }], '- b: 2\n'],
    ['- a # 1\n# 2\n- b\n', [{ op: 'add', path: '/1', value: 'c' }], '- a # 1\n- c\n# 2\n- b\n'],
    ['a: {p: !secret db, q: 1.10}\n', [{ op: 'move', from: '/a', path: '/b' }], 'b:\n  p: !secret db\n  q: 1.10\n'],
    ['{\n\t"id": 9007199254740993\n}\n', { a: 'b' }, '{\n\t"id": 9007199254740993,\n\t"a": "b"\n}\n'],
    ['{"a":1.0,"b":2,"c":3}', { b: null, d: [1] }, '{"a":1.0,"c":3,"d":[1]}'],
    ['# empty', { a: 1 }, '# empty\na: 1\n'],
  ])('turns %j with %j into %j', (text, patch, expected) => {
    expect(patched(text, patch, 'YAML')).toBe(expected);
  });

  it('keeps an alias while it means the same, and otherwise writes out what it meant', () => {
    const text = 'base: &base\n  a: 01\n  b: 2\nsame: *base\nmore:\n  <<: *base\n  c: 3\n';
    expect(patched(text, { more: { a: 5 } })).toBe(`${text}  a: 5\n`);
    expect(patched(text, { more: { b: null } })).toBe(text.replace('  <<: *base\n  c: 3', '  c: 3\n  a: 01'));
    expect(patched(text, { same: { b: 5 } })).toBe(text.replace('same: *base', 'same:\n  a: 01\n  b: 5'));
    expect(patched(text, { base: { b: 5 } })).toBe(
      'base: &base\n  a: 01\n  b: 5\nsame:\n  a: 01\n  b: 2\nmore:\n  <<:\n    a: 01\n    b: 2\n  c: 3\n',
    );
  });

  it.each([
    ['a: [', { a: 1 }, 'invalid YAML at line 1'],
    ['key=value\n', { a: 1 }, 'not a YAML or JSON object'],
    ['a: 1\n', [{ op: 'test', path: '/a', value: 2 }], 'the value differs'],
    ['a: |\n  text\nb: 1\n  # comment\n', { b: null }, 'would change more than it names'],
    [[...Array(30).keys()].map((n) => `k${n + 1}: &a${n + 1} [${n ? `*a${n}, *a${n}` : 1}]`).join('\n'), {}, '3 MiB'],
  ])('refuses %j with %j', (text, patch, message) => {
    expect(() => patched(text, patch)).toThrow(message);
  });

  const key = fc.constantFrom('a', 'b', 'c', 'on', '1', 'x y', 'a/b', '', '<<', '#');
  const words = ['', 'NO', '1.10', 'a, b', 'k: v', '- x', 'two\nlines\n', '---', '*a', 'é\u0085', ' # x'];
  const scalar = fc.oneof(fc.constantFrom(...words, null, true), fc.integer(), fc.string({ maxLength: 4 }));
  const { json, object } = fc.letrec((tie) => ({
    json: fc.oneof({ maxDepth: 3 }, scalar, tie('object'), fc.array(tie('json'), { maxLength: 3 })),
    object: fc.dictionary(key, tie('json'), { maxKeys: 4, noNullPrototype: true }),
  })) as Record<string, fc.Arbitrary<any>> as any;
  const pointersIn = (value: any, at = ''): string[] =>
    typeof value === 'object' && value !== null
      ? Object.keys(value).flatMap((name) => {
          const pointer = `${at}/${name.replace('/', '~1')}`;
          return [pointer, ...pointersIn(value[name], pointer)];
        })
      : [];

  /** Operations that fit, and what they make of the document. */
  const operationsOn = (document: any, draw: fc.GeneratorValue) => {
    const operations: any[] = [];
    let result = document;
    for (let count = draw(fc.integer, { min: 1, max: 5 }); count > 0; count--) {
      const pointer = () => draw(fc.constantFrom, '/new', ...pointersIn(result));
      const op = draw(fc.constantFrom, 'add', 'remove', 'replace', 'move', 'copy');
      const path = pointer() + draw(fc.constantFrom, '', '', '', '/-', '/new');
      const operation = { op, path, from: pointer(), value: draw(() => json) };
      try {
        result = jsonPatch(result, [operation] as any);
        operations.push(operation);
      } catch {
        // It does not fit, and is left out.
      }
    }
    return { patch: operations, result };
  };
  const patchOf = (document: any, draw: fc.GeneratorValue) => {
    if (draw(fc.boolean)) return operationsOn(document, draw);
    const patch: any = draw(() => object);
    return { patch, result: mergePatch(document, patch) };
  };

  it('means what the patch means, in YAML of any style, and leaves what is around it', () => {
    fc.assert(
      fc.property(object, fc.gen(), (value: any, draw) => {
        // `twin` becomes an alias of something else in the document.
        const document = { ...value, twin: Object.values(value).find(isJsonObject) ?? 1 };
        const yaml = new Document(document, { compat: 'yaml-1.1' });
        const commented = (node: any) => {
          if (node.value === '<<') node.type = 'QUOTE_DOUBLE';
          if (node.items) node.flow = node !== yaml.contents && draw(fc.nat, 3) === 0;
        };
        visit(yaml, {
          Collection: (_, node) => commented(node),
          Scalar: (role, node) => {
            commented(node);
            if (role !== 'key' && draw(fc.nat, 3) === 0) node.comment = ' note';
          },
        });
        const body = yaml.toString({ indent: draw(fc.constantFrom, 2, 4), indentSeq: draw(fc.boolean) });
        // The library misplaces some comments.
        fc.pre(parseDocument(body).errors.length === 0 && jsonEqual(parseYaml(body), document));
        const lineBreak = draw(fc.constantFrom, '\n', '\r\n');
        const [head, tail] = ['# head\n', '---\nnext: NO # tail\n'].map((part) => part.replaceAll('\n', lineBreak));
        const { patch, result } = patchOf(document, draw);

        const text = patched(head + body.replaceAll('\n', lineBreak) + tail, patch);
        expect([text.startsWith(head!), text.endsWith(tail!)]).toEqual([true, true]);
        expect(text.replaceAll(lineBreak, '')).not.toMatch(/[\r\n]/);
        expect(parseYaml(text.slice(0, -tail!.length))).toEqual(result);
      }),
      { seed: 16, numRuns: 400 },
    );
  });

  it('leaves every line of a key that it does not name', () => {
    const lines = SETTINGS.split('---')[0]!.split(/^(?=\w)/m);
    fc.assert(
      fc.property(fc.shuffledSubarray(lines.slice(1), { minLength: 1 }), json, fc.nat(), (entries, value, at) => {
        const named = entries[at % entries.length]!;
        const text = patched(entries.join(''), { [named.split(':')[0]!]: value });
        const [before, after] = entries.join('').split(named);
        expect([text.startsWith(before!), text.endsWith(after!)]).toEqual([true, true]);
      }),
      { seed: 16, numRuns: 300 },
    );
  });

  it('leaves JSON as JSON', () => {
    fc.assert(
      fc.property(object, fc.constantFrom(0, 2, '\t'), fc.gen(), (document, indent, draw) => {
        const { patch, result } = patchOf(document, draw);
        expect(JSON.parse(patched(JSON.stringify(document, undefined, indent), patch))).toEqual(result);
      }),
      { seed: 16, numRuns: 400 },
    );
  });
});
