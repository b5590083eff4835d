import type { JsonObject } from '@umbra/kube';
import fc from 'fast-check';
import { OWNERSHIP, type Case } from '../comparison.js';
import { CONFIG_MAPS, configMap, deployment, DEPLOYMENTS, widget } from '../manifests.js';
import { apply, merge, post, strategic, type Request } from '../wire.js';

const SEED = Number(process.env.SEED ?? 1);
const SEQUENCES = Number(process.env.SEQUENCES ?? 15);

type Source<T> = fc.Arbitrary<T>;

const some = (fields: Record<string, Source<JsonObject[string]>>): Source<JsonObject> =>
  fc.record(fields, { requiredKeys: [], noNullPrototype: true });
const value = fc.constantFrom('1', '2');
const names = fc.shuffledSubarray(['a', 'b', 'c', 'd']);
const map = some({ a: value, b: value, c: value });
const mapPatch = some({ a: fc.option(value), b: fc.option(value), c: fc.option(value) });
const finalizers = names.map((all) => all.map((name) => `x.io/${name}`));
const keyed = (item: Source<JsonObject>): Source<JsonObject[]> =>
  names.chain((all) => fc.tuple(...all.map((name) => item.map((fields) => ({ name, ...fields })))));

const manager = fc.constantFrom('m', 'n', 'o');
const applies = (path: string, config: Source<JsonObject>): Source<Request> =>
  fc.tuple(manager, config, fc.boolean()).map(([name, body, force]) => apply(path, name, body, `&force=${force}`));
const patches = (path: string, how: typeof merge, patch: Source<JsonObject>): Source<Request> =>
  fc.tuple(manager, patch).map(([name, body]) => how(`${path}?fieldManager=${name}`, body));

function sequences(name: string, first: Request, steps: Source<Request>[], except?: string[]): Case[] {
  const samples = fc.sample(fc.array(fc.oneof(...steps), { minLength: 12, maxLength: 12 }), {
    seed: SEED,
    numRuns: SEQUENCES,
  });
  return samples.map((requests, index) => ({
    name: `${name}, seed ${SEED}, sequence ${index}`,
    steps: [first, ...requests],
    except,
  }));
}

const MAP = `${CONFIG_MAPS}/a`;
const mapConfig = some({ data: map, metadata: some({ labels: map, finalizers }) }).map(configMap);
const mapChange = some({ data: mapPatch, metadata: some({ labels: mapPatch, finalizers }) });

/** When an apply empties a map or list that must stay, a real server makes it null, and may then refuse that. */
const EMPTIED_TO_NULL = /:null|FieldValueTypeInvalid/;
const WIDGET = '/apis/example.com/v1/namespaces/$NS/widgets/a';
const widgetFields = {
  size: fc.nat(2),
  args: fc.subarray(['a', 'b']),
  tags: names,
  parts: keyed(some({ value, count: fc.nat(1) })),
};
const widgetConfig = some({ ...widgetFields, settings: map, selector: map, free: some({ a: map, b: value }) }).map(
  (spec) => widget(spec),
);
const widgetChange = some({ ...widgetFields, settings: mapPatch, selector: mapPatch }).map((spec) => ({ spec }));

const WEB = `${DEPLOYMENTS}/a`;
const image = fc.constantFrom('x:1', 'x:2');
const container = fc
  .tuple(image, some({ args: fc.subarray(['a', 'b'], { minLength: 1 }), env: keyed(some({ value })) }))
  .map(([name, rest]) => ({ image: name, ...rest }));
const containers = keyed(container).filter((all) => all.length > 0);
const deletion = fc.constantFrom('a', 'b', 'c').map((name) => [{ name, $patch: 'delete' }]);
const podPatch = (list: Source<JsonObject[]>): Source<JsonObject> =>
  list.map((all) => ({ spec: { template: { spec: { containers: all } } } }));

/** Several managers apply and patch one object in turn. `SEED` and `SEQUENCES` choose others, and more. */
export const randomCases: Case[] = [
  ...sequences('ConfigMap', apply(MAP, 'm', configMap()), [
    applies(MAP, mapConfig),
    applies(MAP, mapConfig),
    patches(MAP, merge, mapChange),
    patches(MAP, strategic, mapChange),
  ]),
  ...sequences('custom object', apply(WIDGET, 'm', widget({ size: 1 })), [
    applies(WIDGET, widgetConfig),
    applies(WIDGET, widgetConfig),
    patches(WIDGET, merge, widgetChange),
  ]).map((sequence) => ({ ...sequence, endsAt: EMPTIED_TO_NULL })),
  ...sequences('applied Deployment', apply(WEB, 'base', deployment()), [
    applies(
      WEB,
      containers.map((all) => deployment({ containers: all })),
    ),
  ]),
  ...sequences(
    'patched Deployment',
    post(DEPLOYMENTS, deployment()),
    [patches(WEB, strategic, podPatch(containers)), patches(WEB, strategic, podPatch(deletion))],
    [OWNERSHIP],
  ),
];
