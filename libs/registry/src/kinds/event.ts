import { isAdministrator, type HubState } from '@umbra/access';
import { LABEL, objectKey } from '@umbra/api';
import type { Strategy, Write } from '@umbra/apiserver';
import { forbidden, groupKindOf, type KubeObject, type User } from '@umbra/kube';
import { chain } from '../admission.js';
import { redacting, WITHHELD } from '../redaction.js';
import { withholdingSecrets } from '../secret-values.js';

type Event = KubeObject & {
  involvedObject?: { apiVersion?: string; kind?: string; namespace?: string; name?: string };
  reason?: string;
  message?: string;
};

/** The reply to a write is the whole object, and a write could take off the label by which the message is withheld. */
function protectClusterMessage({ previous, user }: Write): undefined {
  if (previous?.object.metadata.labels?.[LABEL.cluster] !== undefined && !isAdministrator(user))
    throw forbidden("only administrators change an Event that holds a cluster's message");
}

/** The Events that say why an object is stuck are those that are labelled with a cluster. */
function maskEvent(state: HubState, user: User, event: Event): KubeObject {
  if (event.metadata.labels?.[LABEL.cluster] === undefined) return event;
  const { apiVersion = '', kind = '', namespace, name = '' } = event.involvedObject ?? {};
  const withhold = withholdingSecrets(state, user, event);
  return withhold(objectKey(groupKindOf({ apiVersion, kind }), namespace, name), event);
}

export function eventStrategy(state: () => HubState): Strategy {
  return {
    sources: redacting(state, (event) => ({ ...event, message: WITHHELD })),
    mask: (event, user) => maskEvent(state(), user, event),
    admit: chain(protectClusterMessage),
  };
}
