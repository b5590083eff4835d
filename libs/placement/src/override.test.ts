import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { changeImage, formatImage, parseImage } from './image.js';
import { applyPatches } from './override.js';
import { pruneVersions, versionInEffect } from './override-versions.js';

const seeded = { seed: 11, numRuns: 300 };
const object = {
  apiVersion: 'v1',
  kind: 'ConfigMap',
  metadata: { name: 'a', namespace: 'n' },
  data: { 'a/b': '{"list":[1]}' },
};
const apply = (patch, labels = {}, target = object) =>
  applyPatches(target, [patch], { cluster: { name: 'c1', id: 'id', labels } });

describe('images', () => {
  const parts = fc.record({
    registry: fc.constantFrom('', 'reg:5000', 'example.com', 'localhost'),
    repository: fc.constantFrom('app', 'team/app', 'a/b/c'),
    tag: fc.constantFrom('', 'v1', '5000'),
    digest: fc.constantFrom('', 'sha256:abc'),
  });

  it('reads back what it writes, and changes only the part that is named', () => {
    fc.assert(
      fc.property(parts, parts, (image, { registry, repository }) => {
        expect(parseImage(formatImage(image))).toEqual(image);
        expect(parseImage(changeImage(formatImage(image), { registry }))).toEqual({ ...image, registry });
        expect(parseImage(changeImage(formatImage(image), { repository }))).toEqual({ ...image, repository });
      }),
      seeded,
    );
  });

  it('drops a digest that would pin the old image when the tag changes', () => {
    expect(changeImage('app:v1@sha256:abc', { tag: 'v2' })).toBe('app:v2');
  });

  it('changes one container by name, and fails if there is none', () => {
    const pod = {
      ...object,
      spec: { initContainers: [{ name: 'init', image: 'a' }], containers: [{ name: 'main', image: 'b' }] },
    };
    expect(apply({ type: 'Image', value: '{container: init, tag: "2"}' }, {}, pod).spec).toEqual({
      initContainers: [{ name: 'init', image: 'a:2' }],
      containers: pod.spec.containers,
    });
    expect(() => apply({ type: 'Image', value: '{container: x, tag: v}' }, {}, pod)).toThrow(
      'there is no container "x"',
    );
    expect(() => apply({ type: 'Image', value: 'tag: 1.10' }, {}, pod)).toThrow('only strings');
  });
});

describe('patches', () => {
  it('patches the document in a string, at an escaped pointer', () => {
    expect(
      apply({
        type: 'FieldJSONPatch',
        fieldPath: '/data/a~1b',
        value: '\uFEFF- {op: add, path: /list/-, value: 2}\r\n',
      }).data,
    ).toEqual({ 'a/b': '{"list":[1,2]}' });
  });

  it("substitutes a label's value as text, whatever it holds", () => {
    fc.assert(
      fc.property(fc.string(), (value) => {
        expect(
          apply(
            { type: 'MergePatch', substitute: true, value: 'data: {x: "<${cluster.labels.a.b/c}>"}' },
            { 'a.b/c': value },
          ).data.x,
        ).toBe(`<${value}>`);
      }),
      seeded,
    );
    expect(() =>
      apply({ type: 'MergePatch', substitute: true, value: 'data: {x: "${cluster.labels.constructor}"}' }),
    ).toThrow('has no value in c1');
  });

  it.each(['kind: Secret', 'apiVersion: v2', 'metadata: {name: b}', 'metadata: {namespace: null}', 'metadata: null'])(
    'refuses %s',
    (value) => {
      expect(() => apply({ name: 'sly', type: 'MergePatch', value })).toThrow(
        /^overrides\[0\] \(sly\): it changes the kind, name or namespace/,
      );
    },
  );
});

it('prunes no version of an override that a cluster could be on', () => {
  const histories = fc
    .array(fc.constantFrom('ApplyNow', 'ApplyLater'), { maxLength: 10 })
    .map((policies) => policies.map((overridePolicy, at) => ({ at: at * 10, spec: { overridePolicy } })));
  fc.assert(
    fc.property(histories, fc.nat(100), fc.nat(100), (versions, templateChangedAt, later) => {
      expect(versionInEffect(pruneVersions(versions, templateChangedAt), templateChangedAt + later)).toBe(
        versionInEffect(versions, templateChangedAt + later),
      );
    }),
    seeded,
  );
});
