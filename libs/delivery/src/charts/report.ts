// The reports that the leader writes for a HelmChart, in the form in which an agent reports any other object.
import { CLUSTERNET_API, describeKey, parseKey, type ObjectKey } from '@umbra/api';
import type { StoredReport } from '../schema.js';
import type { Snag } from './operation.js';

/** With no digest, it is neither applied nor failed. `lastDigest` tells gates that the order is past them. */
export const progressReport = (digest: string, message: string): StoredReport => ({
  digest: '',
  lastDigest: digest,
  state: 'Failed',
  message,
});

export const failedReport = (digest: string, reason: string, message: string): StoredReport => ({
  digest,
  state: 'Failed',
  reason,
  message,
});

/** For a release whose operation has ended. It is as healthy as its objects. */
export function readyReport(chart: ObjectKey, digest: string, snag: Snag | undefined): StoredReport {
  const { kind, namespace, name } = parseKey(chart);
  const message = snag && `${describeKey(snag.key)}: ${snag.message}`;
  const conditions = [
    { type: 'Ready', status: snag ? 'False' : 'True', reason: snag?.reason, message },
    ...(snag?.stuck ? [{ type: 'Stalled', status: 'True', reason: snag.reason, message }] : []),
  ];
  const object = { apiVersion: CLUSTERNET_API, kind, metadata: { namespace, name }, status: { conditions } };
  return { digest, state: 'Applied', uid: digest, object: JSON.stringify(object) };
}
