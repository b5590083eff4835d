import { buffer } from 'node:stream/consumers';
import { gzipSync } from 'node:zlib';
import { toYaml } from '@umbra/kube';
import fc from 'fast-check';
import { pack } from 'tar-stream';
import { describe, expect, it } from 'vitest';
import { inspect } from './archive.js';
import { readManifests } from './manifests.js';

async function archiveOf(files) {
  const tar = pack();
  for (const [name, content] of Object.entries(files)) tar.entry({ name }, content);
  tar.finalize();
  return gzipSync(await buffer(tar));
}

describe('an archive', () => {
  it('is searched down into its packed subcharts', async () => {
    const inner = await archiveOf({
      'db/templates/_login.tpl': '{{ $s := (lookup\n"v1" "Secret" $ns $name) }}',
      'db/values.schema.json': '{"properties": {"a": {"\\u0024ref": "file:///etc/passwd"}}}',
    });
    expect(await inspect(await archiveOf({ 'web/charts/db-1.0.0.tgz': inner }))).toMatchObject({
      callsLookup: true,
      fetchingSchema: 'web/charts/db/values.schema.json',
    });
  });

  it('may speak of a lookup, and have a schema that refers to itself', async () => {
    const schema = {
      $schema: 'http://json-schema.org/draft-07/schema#',
      $ref: '#/$defs/a',
      properties: { $ref: { type: 'string' } },
    };
    const files = { 'web/values.yaml': '# DNS lookup policy', 'web/values.schema.json': JSON.stringify(schema) };
    expect(await inspect(await archiveOf(files))).toEqual({ callsLookup: false, definitions: [] });
  });

  it.each(['web/x/../values.schema.json', 'web/values.schema.json/.', 'web//values.schema.json'])(
    'may not hide a file as %s',
    async (name) => {
      await expect(inspect(await archiveOf({ [name]: '{}' }))).rejects.toThrow('has a file with the path');
    },
  );
});

describe("Helm's output", () => {
  const context = { release: 'web', namespace: 'shop', clusterScoped: [], definitions: [], force: false };
  const configMap = (name, data) => ({ apiVersion: 'v1', kind: 'ConfigMap', metadata: { name }, data });

  it('keeps every value, whatever separators it holds and however documents are spaced', () => {
    const text = fc
      .array(fc.constantFrom('---', '\n', ' ', 'a', '# Source: x', '...', ':'))
      .map((parts) => parts.join(''));
    const gap = fc.constantFrom('---\n', '---\n---\n', '--- # note\n', '---\n# Source: empty\n---\n');
    fc.assert(
      fc.property(fc.array(fc.tuple(text, gap)), (documents) => {
        const output = documents.map(([value, before], at) => before + toYaml(configMap(`c${at}`, { value }))).join('');
        expect(readManifests(output, context).map(({ object }) => object.data.value)).toEqual(
          documents.map(([value]) => value),
        );
      }),
      { seed: 17 },
    );
  });

  it("has a Secret's text in its data, where it is masked", () => {
    const secret = { ...configMap('login'), kind: 'Secret', stringData: { password: 'open' } };
    const [{ object }] = readManifests(toYaml(secret), context);
    expect([object.data, object.stringData]).toEqual([{ password: btoa('open') }, undefined]);
  });

  it.each([
    [{ apiVersion: 'v1', kind: 'ConfigMap', metadata: { generateName: 'a' } }, 'a ConfigMap lacks that'],
    [configMap('../a'), 'with no slash'],
    [{ ...configMap('a'), apiVersion: 'apps.clusternet.io/v1alpha1', kind: 'HelmChart' }, 'may not render a HelmChart'],
  ])('is refused with the name of the file for %j', (object, message) => {
    expect(() => readManifests(`# Source: web/templates/a.yaml\n${toYaml(object)}`, context)).toThrow(
      new RegExp(`^web/templates/a.yaml: .*${message}`),
    );
  });
});
