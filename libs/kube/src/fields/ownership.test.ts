import fc from 'fast-check';
import { expect, it } from 'vitest';
import { conform } from '../conform.js';
import { hasCode } from '../status.js';
import { jsonEqual, type JsonObject, type KubeObject } from '../object.js';
import { builtin, SEEDED } from '../testing/arbitraries.js';
import { shaped } from '../testing/shaped.js';
import { atOnce } from '../steps.js';
import { applyFields, trackUpdate } from './ownership.js';

const { schema } = builtin('Deployment');
const of = (content: JsonObject): KubeObject => ({
  apiVersion: 'apps/v1',
  kind: 'Deployment',
  metadata: { name: 'a' },
  ...content,
});
const apply = (live: KubeObject | undefined, config: KubeObject, manager: string, force = false) =>
  atOnce(applyFields(live, config, { manager, schema }, force));
const content = ({ metadata, ...rest }: KubeObject) => conform(rest, schema, { builtin: true }).value;

function isAppliable(config: KubeObject): boolean {
  try {
    return !!apply(undefined, config, 'm');
  } catch (error) {
    if (hasCode(error, 400)) return false;
    throw error;
  }
}

// An empty list claims nothing, so it and the structs around it are left out.
const config = shaped(schema.properties!.get('spec')!)
  .filter((spec) => !JSON.stringify(spec).includes('[]'))
  .map((spec) => of({ spec }))
  .filter(isAppliable);

it('changes nothing when a configuration is applied again', () => {
  const settles = fc.property(config, config, (first, second) => {
    const live = apply(apply(undefined, first, 'm'), second, 'n', true);
    return jsonEqual(apply(live, second, 'n'), live);
  });
  fc.assert(settles, SEEDED);
});

it("leaves exactly a sole manager's last configuration", () => {
  const converges = fc.property(config, config, (first, second) => {
    const emptied = apply(apply(apply(undefined, first, 'm'), second, 'm'), of({}), 'm');
    expect(emptied).toEqual(of({}));
    expect(content(apply(emptied, second, 'm'))).toEqual(content(second));
  });
  fc.assert(converges, SEEDED);
});

it('keeps what a second manager has also applied when the first lets go', () => {
  const keeps = fc.property(config, (shared) => {
    const live = apply(apply(undefined, shared, 'm'), shared, 'n');
    expect(content(apply(live, of({}), 'm'))).toEqual(content(shared));
  });
  fc.assert(keeps, SEEDED);
});

it('names the field and the owner in a conflict', () => {
  const image = (name: string) => of({ spec: { template: { spec: { containers: [{ name: 'web', image: name }] } } } });
  const live = atOnce(trackUpdate(undefined, image('a'), { manager: 'editor', schema }));
  expect(() => apply(live, image('b'), 'm')).toThrow(
    'Apply failed with 1 conflict: conflict with "editor" using apps/v1: .spec.template.spec.containers[name="web"].image',
  );
});

it('refuses a configuration that has a key twice', () => {
  const twice = of({ spec: { template: { spec: { containers: [{ name: 'a' }, { name: 'a' }] } } } });
  expect(() => apply(undefined, twice, 'm')).toThrow(/containers: duplicate entries for key \{"name":"a"\}/);
});

it('keeps ten updaters at most, and no field loses its owner', () => {
  let live: KubeObject | undefined;
  for (let count = 10; count < 40; count++) {
    const metadata = { name: 'a', ...live?.metadata, labels: { ...live?.metadata.labels, [`l${count}`]: '' } };
    live = atOnce(trackUpdate(live, of({ metadata }), { manager: `m${count}`, schema }));
  }
  expect(live?.metadata.managedFields).toHaveLength(10);
  expect(JSON.stringify(live?.metadata.managedFields).match(/f:l\d+/g)).toHaveLength(30);
});
