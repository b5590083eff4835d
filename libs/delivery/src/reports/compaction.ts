import { collectionOf, type Compact } from '@umbra/apiserver';
import { shareWith, type JsonObject } from '@umbra/kube';
import { KIND, parseReportKey, REPORTS, shapeKey, SHAPES, type StoredReport, type StoredShape } from '../schema.js';
import { SUMMARIES } from '../status/summaries.js';
import { share, shapeIdIn, SharedText } from './shared-text.js';

/** There is one of these for each cluster, and they are much alike. */
const ALIKE = new Set([KIND.cluster, KIND.delivery, KIND.signingRequest, 'Namespace'].map(collectionOf));

/** Among several replicas, each record of these collections concerns one or two. */
export const isSeldomRead = (collection: string): boolean =>
  collection.startsWith(REPORTS) || collection.startsWith(SUMMARIES);

/** For one watch cache: makes each record that has just been read share what it has in common with others. */
export function compaction(): Compact {
  const lastIn = new Map<string, JsonObject>();
  /** By the key of the shape. A store lists its records in any order, and until the shape comes these have no object. */
  const awaiting = new Map<string, Map<StoredReport, string>>();

  const compactReport = (key: string, report: StoredReport, held: Parameters<Compact>[1]): void => {
    for (const field of ['digest', 'templateUid', 'fields'] as const)
      if (report[field]) report[field] = share(report[field]);
    const { object } = report;
    if (typeof object !== 'string') return;
    if (object.startsWith('{')) return void (report.object = SharedText.of(object, parseReportKey(key).key));
    const stored = shapeKey(shapeIdIn(object));
    const shape = held.get<StoredShape>(stored)?.value;
    report.object = shape && SharedText.fromReference(object, shape.text);
    if (!shape) awaiting.set(stored, (awaiting.get(stored) ?? new Map<StoredReport, string>()).set(report, object));
  };

  return ({ collection, key, value }, held) => {
    if (collection.startsWith(REPORTS)) {
      compactReport(key, value as StoredReport, held);
    } else if (collection === SHAPES) {
      const shape = value as StoredShape;
      shape.text = share(shape.text);
      for (const [report, reference] of awaiting.get(key) ?? [])
        report.object = SharedText.fromReference(reference, shape.text);
      awaiting.delete(key);
    } else if (ALIKE.has(collection)) {
      shareWith(value as JsonObject, held.get<JsonObject>(key)?.value ?? lastIn.get(collection));
      lastIn.set(collection, value as JsonObject);
    }
  };
}
