import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { compileCel } from './cel.js';
import { Interpreters, leadsTo } from './interpreters.js';
import { podRequests } from './pod-spec.js';
import { validateInterpreter } from './rules.js';

const target = { apiVersion: 'apps/v1', kind: 'Deployment' };
const deployment = (spec) => ({ ...target, metadata: { name: 'web' }, spec: { replicas: 2, template: { spec } } });
const fail = (message) => expect.fail(message);
const names = (links) => links.flatMap(({ kind, names: found }) => found.map((name) => `${kind}/${name}`));

describe('dependencies', () => {
  it('follows every container type and volume source, but not what each cluster makes itself', () => {
    const spec = {
      serviceAccountName: 'default',
      imagePullSecrets: [{ name: 'pull' }],
      containers: [{ env: [{ valueFrom: { configMapKeyRef: { name: 'env' } } }, { value: 'x' }] }],
      initContainers: [{ envFrom: [{ secretRef: { name: 'init' } }] }],
      ephemeralContainers: [{ env: [{ valueFrom: { secretKeyRef: { name: 'debug' } } }] }],
      volumes: [
        { projected: { sources: [{ configMap: { name: 'kube-root-ca.crt' } }, { secret: { name: 'projected' } }] } },
        { csi: { nodePublishSecretRef: { name: 'csi' } } },
        { rbd: { secretRef: { name: 'rbd' } } },
        { persistentVolumeClaim: { claimName: 'disk' } },
      ],
    };
    expect(names(new Interpreters([]).dependencies(deployment(spec), fail))).toEqual([
      'ConfigMap/env',
      ...['csi', 'debug', 'init', 'projected', 'pull', 'rbd'].map((name) => `Secret/${name}`),
      'PersistentVolumeClaim/disk',
    ]);
  });

  it("follows an Ingress's TLS Secrets", () => {
    const ingress = {
      apiVersion: 'networking.k8s.io/v1',
      kind: 'Ingress',
      metadata: { name: 'x' },
      spec: { tls: [{ secretName: 'tls' }] },
    };
    expect(names(new Interpreters([]).dependencies(ingress, fail))).toEqual(['Secret/tls']);
  });

  it('adds rules to the built-in ones and to each other, unless one says Replace', () => {
    const rule = (name, policy?) => ({
      target,
      dependencies: {
        policy,
        rules: [{ apiVersion: 'v1', kind: 'Service', names: `[object.metadata.name + '-${name}']` }],
      },
    });
    const found = (...specs) =>
      names(new Interpreters(specs).dependencies(deployment({ serviceAccountName: 'robot' }), fail));
    expect(found(rule('a'), rule('b'))).toEqual(['ServiceAccount/robot', 'Service/web-a', 'Service/web-b']);
    expect(found(rule('a'), rule('b', 'Replace'))).toEqual(['Service/web-a', 'Service/web-b']);
  });

  it('never throws, whatever shape an object has', () => {
    const interpreters = new Interpreters([]);
    fc.assert(
      fc.property(fc.constantFrom('Deployment', 'StatefulSet', 'DaemonSet'), fc.jsonValue(), (kind, junk) => {
        const object = { ...deployment({ containers: junk, volumes: [junk] }), kind, status: junk };
        expect([
          interpreters.dependencies(object, fail),
          interpreters.bound(object, fail),
          interpreters.health(object).state,
        ]).toEqual([[], [], 'Progressing']);
      }),
      { seed: 2, numRuns: 200 },
    );
  });
});

describe('bound resources', () => {
  it('binds a volume only if it names the claim back by UID', () => {
    const [link] = new Interpreters([]).bound(
      {
        apiVersion: 'v1',
        kind: 'PersistentVolumeClaim',
        metadata: { name: 'c', uid: 'mine' },
        spec: { volumeName: 'v' },
      },
      fail,
    );
    expect(
      ['mine', 'theirs', undefined].map((uid) =>
        leadsTo(link, { metadata: { name: 'v' }, spec: { claimRef: { uid } } }),
      ),
    ).toEqual([true, false, false]);
  });

  it("binds a StatefulSet's claims, and not those of one with a longer name", () => {
    const [link] = new Interpreters([]).bound(
      {
        ...target,
        kind: 'StatefulSet',
        metadata: { name: 'db' },
        spec: { volumeClaimTemplates: [{ metadata: { name: 'disk' } }] },
      },
      fail,
    );
    expect(
      ['disk-db-0', 'disk-db-12', 'disk-db-old-0', 'disk-db-'].map((name) => leadsTo(link, { metadata: { name } })),
    ).toEqual([true, true, false, false]);
  });
});

describe('CEL', () => {
  const evaluate = (source, spec = {}) => compileCel(source, ['object'])({ object: { spec } });

  it('does arithmetic on whole numbers, and runs macros and string functions', () => {
    expect(
      evaluate(
        "object.spec.n + 1 == 3 && has(object.spec.list) && object.spec.list.exists(x, x.lowerAscii().startsWith('a'))",
        { n: 2, list: ['B', 'Ab'] },
      ),
    ).toBe(true);
    expect(evaluate("object.spec.list.filter(x, x != 'b').map(x, x + '!')", { list: ['a', 'b'] })).toEqual(['a!']);
  });

  it.each([
    ['nested loops', 'object.spec.list.all(a, object.spec.list.all(b, object.spec.list.all(c, true)))'],
    ['a string that doubles', `['ab']${'.map(s, s + s)'.repeat(40)}[0].contains('c')`],
    ['a list that doubles', `[[1]]${'.map(l, l + l)'.repeat(40)}[0]`],
    ['an error that is swallowed', 'object.spec.list.all(a, object.spec.list.all(b, a + b >= 0)) || true'],
  ])('stops %s at the cost limit', (_name, source) => {
    expect(() => evaluate(source, { list: Array.from({ length: 1000 }, (_, at) => at) })).toThrow(
      'costs more than the limit',
    );
  });

  it.each([
    [{ healthy: 'object.status.' }, 'spec.healthy', /does not compile/],
    [{ healthy: 'candidate.ok' }, 'spec.healthy', /undeclared reference to 'candidate'/],
    [{ healthy: 'object.spec.frobnicate()' }, 'spec.healthy', /unknown function 'frobnicate'/],
    [{ healthy: `${'('.repeat(2000)}1${')'.repeat(2000)} ==` }, 'spec.healthy', /does not compile/],
    [
      { dependencies: { rules: [{ kind: 'Pod', owned: true }] } },
      'spec.dependencies.rules[0]',
      /exactly one of names and where/,
    ],
    [{ replicasPath: 'metadata.name' }, 'spec.replicasPath', /field names/],
  ])('refuses a faulty Interpreter on write (%#)', (spec, field, message) => {
    expect(validateInterpreter({ target, ...spec })).toMatchObject([
      { field, message: expect.stringMatching(message) },
    ]);
  });
});

it("counts a pod's requests as the scheduler does", () => {
  const needs = (cpu, more = {}) => ({ resources: { requests: { cpu } }, ...more });
  expect(podRequests({ containers: [needs('1'), { resources: { limits: { cpu: '500m', memory: '1Ki' } } }] })).toEqual({
    cpu: 1.5,
    memory: 1024,
    pods: 1,
  });
  expect(
    podRequests({ initContainers: [needs('1', { restartPolicy: 'Always' }), needs('4')], containers: [needs('2')] })
      .cpu,
  ).toBe(5);
});
