import { describeKey, digestOf, type HelmChart, type ObjectKey } from '@umbra/api';
import { canonicalJson, type JsonObject, type User } from '@umbra/kube';
import { overrideDigest } from '../index/override-record.js';
import { authoredOverride, authoredTemplate } from '../orders/authority.js';
import type { Sendable } from '../orders/outcome.js';
import { renderPlain } from '../orders/render.js';
import type { Snapshot } from '../revisions/snapshot.js';
import type { Rights } from '../rights.js';
import type { Template } from '../index/source.js';
import { isChart, type InputAuthor } from './records.js';
import { valuesKeysOf } from './spec.js';
import { valuesOf } from './values.js';

/** Where a chart comes from. */
export type ChartReference = {
  key: ObjectKey;
  chart: HelmChart;
  /** Names the HelmChart and its overrides as they were written. A range of versions is resolved once for each. */
  writing: { uid: string | undefined; digest: string };
  /** All who have had a say in where it comes from. */
  writers: User[];
};

/** All that goes into a render, but for the cluster. */
export type ChartInputs = ChartReference & { values: JsonObject; authors: InputAuthor[]; secrets: ObjectKey[] };

export function referenceOf({
  template,
  variation,
  rendered,
}: Pick<Sendable, 'template' | 'rendered'> & Partial<Pick<Sendable, 'variation'>>): ChartReference {
  const ofChart = (variation?.overrides ?? []).filter(({ spec }) =>
    spec.overrides?.some(({ type, overrideChart }) => type !== 'Helm' || overrideChart),
  );
  return {
    key: template.key,
    chart: rendered.object as HelmChart,
    writing: {
      uid: template.object.metadata.uid,
      digest: [renderPlain(template).digest, ...ofChart.map(({ record }) => overrideDigest(record))].join(),
    },
    writers: [
      template.writer,
      ...ofChart.flatMap((found) => authoredOverride(template.key, found).map(({ author }) => author)),
    ],
  };
}

/** Throws if the values cannot be had. */
export function inputsOf(sendable: Sendable): ChartInputs {
  const { template, variation } = sendable;
  const { overrides, inputs = [] } = variation;
  const reference = referenceOf(sendable);
  const authored = [
    ...[template, ...inputs].map(authoredTemplate),
    ...overrides.flatMap((found) => authoredOverride(template.key, found)),
  ];
  const secrets = [...inputs, ...overrides.flatMap((found) => found.secrets ?? [])].map(({ key }) => key);
  return {
    ...reference,
    values: valuesOf(reference.chart, inputs),
    authors: authored.map(({ author, id, digest }) => ({ author, id, digest: digest() })),
    secrets: [...new Set(secrets.filter((key) => key.startsWith('Secret/')))],
  };
}

/** Differs whenever a chart would have to be rendered again. */
export function digestOfInputs({ chart: { spec }, values, secrets }: ChartInputs, archive: string): string {
  const flags = [spec.skipCRDs, spec.skipSchemaValidation, spec.force].map(Boolean);
  return digestOf(canonicalJson([archive, spec.targetNamespace, flags, values, secrets]));
}

/** The templates of a HelmChart's `valuesFrom` that a snapshot has. */
export const inputsIn = (snapshot: Snapshot, { object }: Template): Template[] =>
  valuesKeysOf(object).flatMap((key) => snapshot.content(key)?.template ?? []);

export function readingDenial(
  rights: Pick<Rights, 'mayRead'>,
  user: User,
  keys: readonly ObjectKey[],
): string | undefined {
  const key = keys.find((named) => !rights.mayRead(user, named));
  return key && `no Grant lets ${user.name} read ${describeKey(key)}, which the HelmChart names`;
}

/** Whether a template is in a snapshot only because HelmCharts take values from it. Such a one is recorded, and not sent. */
export function isOnlyForCharts(snapshot: Snapshot, key: ObjectKey): boolean {
  const users = [...snapshot.usersOf(key)];
  return users.length > 0 && users.every(isChart) && snapshot.content(key)?.isFed === false;
}
