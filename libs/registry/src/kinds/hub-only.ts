import { ANNOTATION, definedKind, describeKey, isHubOnly, keyOf, listSome, type ObjectKey } from '@umbra/api';
import { collectionOf, type ObjectRecord, type Strategy, type Write } from '@umbra/apiserver';
import { targetClusters, type DeliveryIndex } from '@umbra/delivery';
import { forbiddenValue, unsupportedValue, type Kind, type KubeObject } from '@umbra/kube';
import { refuseIfAny } from '../admission.js';

const FIELD = `metadata.annotations[${ANNOTATION.hubOnly}]`;
const VALUES = ['true', 'false'];

function objectsOf({ stored }: DeliveryIndex, definition: KubeObject): ObjectKey[] {
  const records = stored.list<ObjectRecord>(collectionOf(definedKind(definition)));
  return Array.from(records, ({ value }) => keyOf(value.object));
}

/** The definition and its objects that are in a cluster or on their way to one. The ledger also knows deleted ones. */
function delivered(index: DeliveryIndex, definition: KubeObject): ObjectKey[] {
  const { ledgers } = index;
  const [own, prefix] = [keyOf(definition), `${definedKind(definition)}/`];
  const sent = [...ledgers.ids()]
    .flatMap((id) => (ledgers.clusters(id).length > 0 ? [...ledgers.entries(id).keys()] : []))
    .filter((key) => key === own || key.startsWith(prefix));
  const wanted = [own, ...objectsOf(index, definition)].filter((key) => targetClusters(index, key).length > 0);
  return [...new Set([...sent, ...wanted])].sort();
}

/** Judges a write of a definition that sets, changes or removes the annotation. */
export function checkHubOnly(index: DeliveryIndex, write: Write): undefined {
  const { object, previous } = write;
  const value = object.metadata.annotations?.[ANNOTATION.hubOnly];
  if (value === previous?.object.metadata.annotations?.[ANNOTATION.hubOnly]) return;
  if (value !== undefined && !VALUES.includes(value)) refuseIfAny(write, [unsupportedValue(FIELD, value, VALUES)]);
  if (isHubOnly(object)) {
    const keys = delivered(index, object).map(describeKey);
    const detail = `a Subscription has sent ${listSome(keys)} to a cluster; take it out of the feeds, and wait for the removal`;
    if (keys.length > 0) refuseIfAny(write, [forbiddenValue(FIELD, detail)]);
  } else if (isHubOnly(previous?.object) && objectsOf(index, object).length > 0) {
    write.warn(`every ${definedKind(object)} is now a template, and goes wherever a feed selects it`);
  }
}

/** On anything else, the annotation could pass for a way to keep that object on the hub. */
export function warnOfStrayHubOnly(write: Write): undefined {
  if (isHubOnly(write.object))
    write.warn(`${ANNOTATION.hubOnly} has no effect except on a CustomResourceDefinition; this can still be delivered`);
}

/** These objects are kept as a cluster would keep them. A template's views say of them that they are nowhere, and why. */
export function hubOnlyStrategy({ hasStatus }: Kind, { views }: Strategy): Strategy {
  return { statusWriters: hasStatus ? ['status'] : undefined, views };
}
