import { isAdministrator, type HubState } from '@umbra/access';
import { LABEL } from '@umbra/api';
import type { Strategy, Write } from '@umbra/apiserver';
import { forbidden } from '@umbra/kube';
import { chain } from '../admission.js';
import { redacting, WITHHELD } from '../redaction.js';

/** The reply to a write is the whole object, and a write could take off the label by which the message is withheld. */
function protectClusterMessage({ previous, user }: Write): undefined {
  if (previous?.object.metadata.labels?.[LABEL.cluster] !== undefined && !isAdministrator(user))
    throw forbidden("only administrators change an Event that holds a cluster's message");
}

export function eventStrategy(state: () => HubState): Strategy {
  return {
    sources: redacting(state, (event) => ({ ...event, message: WITHHELD })),
    admit: chain(protectClusterMessage),
  };
}
