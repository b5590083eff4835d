import type { HubMessage } from '@umbra/api';
import {
  isChart,
  parseReportKey,
  reportKey,
  type BoundIndex,
  type DeliveryIndex,
  type StoredReport,
} from '@umbra/delivery';

const PER_MESSAGE = 250;

/** What the hub has stored from a cluster, without the objects. Each message is worked out when it is asked for. */
export function* receiptsFor(index: DeliveryIndex, bound: BoundIndex, clusterUid: string): Generator<HubMessage, void> {
  const keys = [...index.ledgers.keysFor(clusterUid)].filter((key) => !isChart(key));
  const records = [...bound.byCluster.get(clusterUid)];
  while (keys.length + records.length > 0) {
    yield {
      type: 'receipts',
      reports: keys.splice(0, PER_MESSAGE).flatMap((key) => {
        const stored = index.stored.get<StoredReport>(reportKey(key, clusterUid))?.value;
        if (!stored) return [];
        // If the object is missing, as when its shape is, a receipt with no version has the agent send it again.
        const version = stored.object === undefined ? undefined : stored.version;
        return { ...stored, key, version, object: undefined, lastDigest: undefined };
      }),
      bound: records.splice(0, PER_MESSAGE).map(({ key, value: { version, bindings } }) => ({
        key: parseReportKey(key).key,
        version,
        bindings,
      })),
    };
  }
}
