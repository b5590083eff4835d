import { HELM_CHART, parseKey, type ObjectKey, type Override, type OverridePatch } from '@umbra/api';
import { readYaml, type YamlThread } from '@umbra/apiserver';
import { feedKeyOf, isTeamOverride, isTemplateKind, MASK, type DeliveryIndex } from '@umbra/delivery';
import {
  groupKindOf,
  invalidValue,
  messageOf,
  requiredValue,
  validateLabelSelector,
  type StatusCause,
} from '@umbra/kube';
import { parsedPatchTexts, parsePatch } from '@umbra/placement';
import { TimeSlice } from '@umbra/runtime';

async function validatePatch(
  patch: OverridePatch,
  field: string,
  feed: ObjectKey,
  thread: YamlThread | undefined,
): Promise<StatusCause[]> {
  const { groupKind, namespace } = parseKey(feed);
  if (patch.valueFrom) {
    if (patch.value !== undefined) return [invalidValue(`${field}.value`, '...', 'may not be given with valueFrom')];
    return namespace
      ? []
      : [invalidValue(`${field}.valueFrom`, patch.valueFrom, "needs a feed with a namespace, which is the Secret's")];
  }
  if (patch.value === undefined) return [requiredValue(`${field}.value`)];
  if (patch.value === MASK)
    return [
      invalidValue(`${field}.value`, MASK, 'it is the mask that is shown in place of a value: give the value itself'),
    ];
  if (patch.type === 'Helm' && groupKind !== HELM_CHART) return [];
  try {
    const { value: text = '' } = patch;
    if (!parsedPatchTexts.has(text)) parsedPatchTexts.set(text, await readYaml(text, thread));
    parsePatch(patch);
    return [];
  } catch (error) {
    return [invalidValue(`${field}.value`, '...', messageOf(error))];
  }
}

function validateFeed(index: DeliveryIndex, override: Override): StatusCause[] {
  const { feed } = override.spec;
  if (!feed) return [];
  if ((feed.name === undefined) === (feed.labelSelector === undefined))
    return [invalidValue('spec.feed', feed, 'must have either a name or a labelSelector')];
  const groupKind = groupKindOf(feed);
  if (
    isTeamOverride(override) &&
    (!isTemplateKind(groupKind) || index.kinds.byGroupKind(groupKind)?.namespaced === false)
  )
    return [invalidValue('spec.feed.kind', feed.kind, 'an Override changes only templates in its own namespace')];
  return validateLabelSelector(feed.labelSelector, 'spec.feed.labelSelector');
}

export async function validateOverride(
  index: DeliveryIndex,
  override: Override,
  thread: YamlThread | undefined,
): Promise<StatusCause[]> {
  const { overrides = [], clusterAffinity, clusterSelector } = override.spec;
  const feed = feedKeyOf(override) ?? '//';
  const causes: StatusCause[] = [];
  const slice = new TimeSlice();
  for (const [at, patch] of overrides.entries()) {
    causes.push(...(await validatePatch(patch, `spec.overrides[${at}]`, feed, thread)));
    if (slice.isSpent) await slice.next();
  }
  return [
    ...validateFeed(index, override),
    ...causes,
    ...validateLabelSelector(clusterAffinity, 'spec.clusterAffinity'),
    ...validateLabelSelector(clusterSelector, 'spec.clusterSelector'),
  ];
}
