import { toYaml } from '@umbra/kube';
import fc from 'fast-check';
import { expect, it } from 'vitest';
import { parseManifests } from './manifests.js';

const objects = fc.array(
  fc.record({
    apiVersion: fc.constant('v1'),
    kind: fc.constant('ConfigMap'),
    metadata: fc.record({ name: fc.string({ minLength: 1 }) }),
    data: fc.record({ text: fc.string({ unit: 'grapheme' }) }),
  }),
  { maxLength: 4 },
);

const SAVED_AS: ((text: string) => Buffer)[] = [
  (text) => Buffer.from(text),
  (text) => Buffer.from(`\uFEFF${text.replaceAll('\n', '\r\n')}`),
  (text) => Buffer.from(`---\n# nothing\n---\n${text}\n---\n`),
  (text) => Buffer.from(`\uFEFF${text}`, 'utf16le'),
  (text) => Buffer.from(`\uFEFF${text}`, 'utf16le').swap16(),
];

it('reads the same objects however the file was saved', () => {
  fc.assert(
    fc.property(objects, fc.constantFrom(...SAVED_AS), fc.boolean(), (items, save, isList) => {
      const text = isList ? toYaml({ apiVersion: 'v1', kind: 'List', items }) : items.map(toYaml).join('---\n');
      expect(parseManifests(save(text), 'app.yaml')).toEqual(items);
    }),
    { seed: 1 },
  );
});

it.each([
  ['a: [', 'app.yaml: invalid YAML at line 1'],
  ['- 1', 'app.yaml: document 1 is not a Kubernetes object'],
  ['apiVersion: v1\nkind: Pod', 'app.yaml: document 1 needs metadata.name'],
  ['name: caf\xe9', 'app.yaml: it is not UTF-8 text'],
])('names the file and the fault in %j', (text, message) => {
  expect(() => parseManifests(Buffer.from(text, 'latin1'), 'app.yaml')).toThrow(message);
});
