import { objectKey, type HelmChart, type ObjectKey } from '@umbra/api';
import { invalidValue, isJsonObject, jsonEqual, type KubeObject, type StatusCause } from '@umbra/kube';

const DNS_LABEL = /^[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?$/;
/** A registry's charts can be in folders. */
const CHART_NAME = /^\w[-.\w]*(\/\w[-.\w]*)*$/;
const MAX_RELEASE_NAME = 53;

function repoError(repo: unknown): string | undefined {
  if (typeof repo !== 'string' || !/^(https?|oci):\/\/[^/]/.test(repo) || !URL.canParse(repo.replace(/^oci/, 'https')))
    return 'must be an http://, https:// or oci:// URL';
  const { username, password } = new URL(repo);
  return username || password ? 'may not hold credentials, which belong in chartPullSecret' : undefined;
}

/** It takes no type for granted, since it also judges what overrides have made of a HelmChart. */
export function validateChart(object: KubeObject): StatusCause[] {
  const { metadata, spec } = object as HelmChart;
  if (!isJsonObject(spec)) return [invalidValue('spec', '...', 'must be an object')];
  const { repo, chart, version = '', targetNamespace, values = {}, timeoutSeconds = 0 } = spec;
  const { name = '', namespace = '' } = spec.chartPullSecret ?? {};
  const errors: [field: string, error: string | false | undefined][] = [
    [
      'metadata.name',
      metadata.name.length > MAX_RELEASE_NAME &&
        `names the release, so may have ${MAX_RELEASE_NAME} characters at most`,
    ],
    ['spec.repo', repoError(repo)],
    ['spec.chart', (typeof chart !== 'string' || !CHART_NAME.test(chart)) && 'must be the name of a chart'],
    ['spec.version', typeof version !== 'string' && 'must be a string'],
    ['spec.targetNamespace', !DNS_LABEL.test(targetNamespace) && 'must be the name of a namespace'],
    ['spec.values', !isJsonObject(values) && 'must be an object'],
    ['spec.timeoutSeconds', !Number.isInteger(timeoutSeconds) && 'must be a whole number'],
    [
      'spec.chartPullSecret',
      [name, namespace].some((part) => typeof part !== 'string' || part.includes('/')) && 'must name a Secret',
    ],
  ];
  return errors.flatMap(([field, error]) => (error ? invalidValue(field, '...', error) : []));
}

/** Throws if overrides have made a HelmChart invalid, or another release. */
export function checkOverridden(template: KubeObject, overridden: KubeObject): void {
  const [cause] = validateChart(overridden);
  if (cause) throw new Error(`after its overrides, ${cause.field}: ${cause.message}`);
  const [before, after] = [template as HelmChart, overridden as HelmChart];
  for (const field of ['chart', 'targetNamespace', 'valuesFrom'] as const)
    if (!jsonEqual(before.spec[field], after.spec[field])) throw new Error(`an override may not change spec.${field}`);
}

/** The Secrets and ConfigMaps of `spec.valuesFrom`, in order. */
export function valuesKeysOf(object: KubeObject): ObjectKey[] {
  const { metadata, spec } = object as HelmChart;
  return (spec.valuesFrom ?? []).map(({ kind, name }) => objectKey(kind, metadata.namespace, name));
}

export function pullSecretOf(object: KubeObject): ObjectKey | undefined {
  const { metadata, spec } = object as HelmChart;
  const { name, namespace } = spec.chartPullSecret ?? {};
  return name ? objectKey('Secret', namespace || metadata.namespace, name) : undefined;
}
