import { ACCESS_NAME_PREFIX, HUB_USER, isAdministrator, type HubState } from '@umbra/access';
import { ANNOTATION, describeKey, keyOf, listSome } from '@umbra/api';
import type { Strategy, Write } from '@umbra/apiserver';
import {
  activeClusters,
  describeSource,
  KIND,
  removalPolicyOf,
  targetClusters,
  type DeliveryIndex,
} from '@umbra/delivery';
import { traitsOf } from '@umbra/interpreter';
import { forbidden, invalidValue, unsupportedValue, type Kind, type KubeObject, type StatusCause } from '@umbra/kube';
import { chain, forbidIf, on, validating, WRITES } from '../admission.js';
import { noteRelabel, writeTombstone } from '../provenance.js';
import type { RegistryOptions } from '../strategies.js';
import { checkIgnoredFields, warnOfRepeats } from './apply-checks.js';
import { checkDeliveryAnnotations } from './delivery-annotations.js';
import { dropClusterWritten } from './exported.js';
import { warnOfHiddenProfiles } from './cluster-profile.js';
import { admitHelmRecord } from './helm-record.js';
import { checkHubOnly, warnOfStrayHubOnly } from './hub-only.js';
import { checkImmutableFields } from './immutable-fields.js';

const POLICIES = ['Delete', 'Keep'];

/** An object is collected when its owner goes, or never existed, so adding an owner can delete it. */
function mayDelete({ operation, object, previous }: Write): boolean {
  if (operation !== 'update') return operation === 'delete';
  const owners = previous?.object.metadata.ownerReferences ?? [];
  return (object.metadata.ownerReferences ?? []).some(({ uid }) => !owners.some((owner) => owner.uid === uid));
}

/** Deleting a template removes it from clusters, which is not for someone who could not do that there. */
function checkRemoval({ index, rights }: HubState, write: Write): undefined {
  const { object, user } = write;
  if (isAdministrator(user) || !mayDelete(write)) return;
  const key = keyOf(object);
  for (const sourceId of index.selections.wanting(key)) {
    const source = index.source(sourceId);
    if (!source || source.subscription.spec.delegate) continue;
    for (const cluster of activeClusters(index, sourceId)) {
      const denial =
        !rights.denial(source.owner, 'delete', key, cluster) && rights.denial(user, 'delete', key, cluster);
      if (denial)
        throw forbidden(`${describeKey(key)} is sent to ${cluster.name} by ${describeSource(source)}, and ${denial}`);
    }
  }
}

function warnThatItStays(index: DeliveryIndex, write: Write): undefined {
  const { object, kind, user } = write;
  const { policy } = removalPolicyOf({ object, writer: user }) ?? {};
  const stays = policy === 'Keep' || (policy !== 'Delete' && traitsOf(kind.groupKind).holdsData);
  const clusters = stays && user !== HUB_USER ? targetClusters(index, keyOf(object)).map(({ name }) => name) : [];
  if (clusters.length > 0)
    write.warn(
      `${describeKey(keyOf(object))} stays in ${listSome(clusters)}; only one annotated ${ANNOTATION.onRemove}: Delete is deleted there`,
    );
}

function validateTemplate({ metadata: { name, annotations } }: KubeObject): StatusCause[] {
  const policy = annotations?.[ANNOTATION.onRemove];
  const reserved = `names that start with ${ACCESS_NAME_PREFIX} are reserved for the RBAC of Grants`;
  return [
    ...(policy === undefined || POLICIES.includes(policy)
      ? []
      : [unsupportedValue(`metadata.annotations[${ANNOTATION.onRemove}]`, policy, POLICIES)]),
    ...(name.startsWith(ACCESS_NAME_PREFIX) ? [invalidValue('metadata.name', name, reserved)] : []),
  ];
}

function checkEscalating({ rights }: HubState, write: Write): undefined {
  if (write.operation !== 'delete') forbidIf(write, rights.escalation(write.user, write.object).denial);
}

export function admitTemplate(
  { groupKind }: Kind,
  options: Pick<RegistryOptions, 'cache' | 'state'>,
): Strategy['admit'] {
  const { state } = options;
  const ofDefinition = [
    on(WRITES, (write) => checkHubOnly(state().index, write)),
    on(['create'], warnOfHiddenProfiles),
  ];
  return chain(
    (write) => checkRemoval(state(), write),
    on(['delete'], (write) => warnThatItStays(state().index, write)),
    validating(validateTemplate),
    on(WRITES, checkDeliveryAnnotations),
    ...(groupKind === KIND.definition ? ofDefinition : [on(WRITES, warnOfStrayHubOnly)]),
    on(WRITES, checkIgnoredFields),
    on(WRITES, warnOfRepeats),
    (write) => checkEscalating(state(), write),
    dropClusterWritten,
    on(['create'], (write) => admitHelmRecord(state().index, write)),
    on(['update'], (write) => checkImmutableFields(state().index, write)),
    on(['update'], noteRelabel),
    on(['delete'], (write) => writeTombstone(options, write, keyOf(write.object))),
  );
}
