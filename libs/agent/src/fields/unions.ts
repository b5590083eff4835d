import { groupKindOf, isJsonObject, type JsonObject, type KubeObject } from '@umbra/kube';
import { unionsOf } from './kinds.js';
import { placesAt, type Step } from './places.js';

/** Whether the ordered value chooses something else than the live one has: another member, or another `type`. */
function switches(wanted: JsonObject, found: JsonObject, members = Object.keys(wanted)): boolean {
  if (wanted.type !== undefined && wanted.type !== found.type) return true;
  return members.some((key) => Boolean(wanted[key]) && found[key] === undefined);
}

/**
 * The live fields that an order's choice excludes, such as `rollingUpdate` when the strategy becomes `Recreate`.
 * Server-side apply would leave one that a default or another manager set, and the result would be refused.
 */
export function excludedFields(ordered: KubeObject, live: KubeObject): Step[][] {
  return unionsOf(groupKindOf(ordered)).flatMap(({ path, members }) =>
    placesAt({ ordered, live }, path).flatMap(({ ordered: wanted, live: found, trail }) => {
      if (!isJsonObject(wanted) || !isJsonObject(found) || !switches(wanted, found, members)) return [];
      return (members ?? Object.keys(found))
        .filter((key) => key !== 'type' && found[key] !== undefined && wanted[key] === undefined)
        .map((key) => [...trail, key]);
    }),
  );
}
