import { ignoredFields } from '@umbra/api';
import { repeatsIn } from '@umbra/interpreter';
import { applyFields, atOnce, builtinKinds, mergePatch, trackUpdate } from '@umbra/kube';
import fc from 'fast-check';
import { expect, it } from 'vitest';
import { isUndisturbed, marked, see } from '../apply/ownership.js';
import { leaveToCluster } from './cluster-fields.js';
import { inheritanceOf } from './inheritance.js';
import { withoutRepeats, withRepeats } from './repeats.js';
import { takeOver } from './takeover.js';

// These use the hub's own field management, which the tests of the shadow API compare with kube-apiserver's.

const RUNS = { seed: 14, numRuns: 200 };
const { schema } = builtinKinds().find(({ kind }) => kind === 'Deployment');
const applyAs = (manager, live, object) => atOnce(applyFields(live, object, { manager, schema }, true));
const updateAs = (manager, live, next) => atOnce(trackUpdate(live, next, { manager, schema }));
const umbra = (live, object) => applyAs('umbra', live, marked(object, { adopted: false }));

const word = fc.constantFrom('a', 'b', 'c');
const words = fc.dictionary(word, word, { minKeys: 1, noNullPrototype: true });
const variable = fc.record({ name: word, value: word }, { noNullPrototype: true });
const deploymentOf = (env) =>
  fc.record({ labels: words, limits: words, image: word, env }).map(({ labels, limits, image, env }) => ({
    apiVersion: 'apps/v1',
    kind: 'Deployment',
    metadata: { name: 'web', labels },
    spec: { template: { spec: { containers: [{ name: 'main', image, env, resources: { limits } }] } } },
  }));
const deployments = deploymentOf(fc.uniqueArray(variable, { selector: ({ name }) => name, minLength: 1 }));
const containerOf = (object) => object.spec.template.spec.containers[0];

it('sees any change to an ordered value, even with the same owners, and none to what others add', () => {
  const property = fc.property(deployments, word, (object, text) => {
    const live = umbra(undefined, object);
    const receipt = { fields: see(live).fields };
    const added = updateAs('other', live, mergePatch(live, { metadata: { labels: { other: text } } }));
    const restored = structuredClone(live);
    containerOf(restored).env[0].value += text;
    expect([added, restored].map((each) => isUndisturbed(see(each), receipt))).toEqual([true, false]);
  });
  fc.assert(property, RUNS);
});

it("trusts a released agent's receipt only for its own version, since the cluster or the hub may have gone back", () => {
  const live = umbra(undefined, fc.sample(deployments, RUNS)[0]);
  const receipt = { fields: see(live).fields.split('.')[0], version: '10' };
  const at = (resourceVersion) => see(mergePatch(live, { metadata: { resourceVersion } }));
  expect(['9', '10', '11'].map((version) => isUndisturbed(at(version), receipt))).toEqual([false, true, false]);
});

it("makes of an adopted object just what is ordered, beside a controller's fields", () => {
  const property = fc.property(deployments, deployments, fc.boolean(), (earlier, ordered, isServerSide) => {
    const made = isServerSide ? applyAs('kubectl', undefined, earlier) : updateAs('helm', undefined, earlier);
    const live = updateAs('controller', made, mergePatch(made, { metadata: { labels: { theirs: 'yes' } } }));
    const managedFields = takeOver(live, { inheritance: inheritanceOf(live), excluded: [], ceded: [] });
    const claimed = { ...live, metadata: { ...live.metadata, managedFields } };
    // Were it Umbra's already, a refused adoption could end in its deletion.
    expect(see(claimed).fields).toBeUndefined();
    const adopted = umbra(claimed, ordered);
    expect(adopted.spec).toEqual(ordered.spec);
    expect(adopted.metadata.labels).toEqual({ ...ordered.metadata.labels, theirs: 'yes', 'umbra.dev/managed': 'true' });
  });
  fc.assert(property, RUNS);
});

it('leaves an ignored field as it is, whoever owns it, and applies the rest', () => {
  const annotations = { 'umbra.dev/ignore-fields': '/spec/template/spec/containers/*/resources/limits' };
  const property = fc.property(deployments, deployments, fc.option(words), (first, second, limits) => {
    let live = umbra(undefined, first);
    const tuned = structuredClone(live);
    if (limits) containerOf(tuned).resources.limits = limits;
    live = updateAs('tuner', live, tuned);
    const { object } = leaveToCluster(mergePatch(second, { metadata: { annotations } }), live, { more: [] });
    const { resources, image } = containerOf(umbra(live, object));
    expect([resources, image]).toEqual([containerOf(live).resources, containerOf(second).image]);
  });
  fc.assert(property, RUNS);
});

it('takes repeated keys out for an apply, and puts them back as they were', () => {
  const property = fc.property(deploymentOf(fc.array(variable, { minLength: 4 })), (object) => {
    const lists = repeatsIn(object);
    const applied = umbra(undefined, withoutRepeats(object, lists));
    expect(withRepeats(applied, object, lists).spec).toEqual(object.spec);
  });
  fc.assert(property, RUNS);
});

const pointersIn = (text) => ignoredFields({ metadata: { annotations: { 'umbra.dev/ignore-fields': text } } });

it.each(['/a~1b/*,/c d', ' /a~1b/* /c d\n', '["/a~1b/*", "/c d"]'])('reads the pointers in %j', (text) => {
  expect(pointersIn(text)).toEqual([['a/b', '*'], ['c d']]);
});

it.each(['spec.replicas', '/', '/a//b', '/a~2', '[1]', '[', '/a'.repeat(31), '/a,'.repeat(51)])(
  'refuses %j',
  (text) => {
    expect(() => pointersIn(text)).toThrow(/JSON pointer/);
  },
);
