import { describeKey, mergeValues, type HelmChart, type HelmChartSpec, type ObjectKey } from '@umbra/api';
import {
  isJsonObject,
  objectOrEmpty,
  ownField,
  parseYaml,
  withValueAt,
  type Json,
  type JsonObject,
  type KubeObject,
} from '@umbra/kube';
import type { Template } from '../index/source.js';
import { valuesKeysOf } from './spec.js';

type ValuesSource = NonNullable<HelmChartSpec['valuesFrom']>[number];

/** One key of a Secret or a ConfigMap. */
export function textIn({ kind, data }: KubeObject, key: string): string | undefined {
  const text = ownField(objectOrEmpty(data), key);
  if (typeof text !== 'string') return undefined;
  return kind === 'Secret' ? new TextDecoder().decode(Buffer.from(text, 'base64')) : text;
}

/** Throws with a message that quotes nothing of the object. */
export function valuesFrom(source: ValuesSource, key: ObjectKey, object: KubeObject | undefined): JsonObject {
  const { valuesKey = 'values.yaml', targetPath, optional } = source;
  const text = object && textIn(object, valuesKey);
  if (text === undefined && optional) return {};
  if (text === undefined) throw new Error(`the hub has no ${describeKey(key)} with the key ${valuesKey}`);
  // A dot that is part of a name is escaped, as with `helm --set`.
  if (targetPath)
    return withValueAt(
      {},
      targetPath.split(/(?<!\\)\./).map((step) => step.replaceAll('\\.', '.')),
      text,
    );
  let values: Json | undefined;
  try {
    values = parseYaml(text) ?? {};
  } catch {
    values = undefined;
  }
  if (!isJsonObject(values))
    throw new Error(`the key ${valuesKey} of ${describeKey(key)} is not a YAML mapping of values`);
  return values;
}

/** All the values of a HelmChart, given the templates that it names. */
export function valuesOf(chart: HelmChart, inputs: readonly Template[]): JsonObject {
  const keys = valuesKeysOf(chart);
  const taken = (chart.spec.valuesFrom ?? []).map((source, at) =>
    valuesFrom(source, keys[at] ?? '', inputs.find(({ key }) => key === keys[at])?.object),
  );
  return [...taken, chart.spec.values ?? {}].reduce(mergeValues, {});
}
