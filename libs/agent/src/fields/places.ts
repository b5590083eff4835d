import { isJsonObject, objectOrEmpty, ownField, withValueAt, type Json } from '@umbra/kube';

/** One step into a live object: a field's name, or an item of a list. */
export type Step = string | { item: Json };

/** The same place in an ordered object and in the live one. Either value may be absent. */
export type Place = { ordered: Json | undefined; live: Json | undefined; trail: readonly Step[] };

/** Named items, such as containers and webhooks, are matched by name, since a cluster may add to their list. */
function counterpart(item: Json, index: number, live: Json | undefined): Json | undefined {
  if (!Array.isArray(live)) return undefined;
  const name = ownField(objectOrEmpty(item), 'name');
  return name === undefined ? live[index] : live.find((other) => ownField(objectOrEmpty(other), 'name') === name);
}

function rewrite(place: Place, path: readonly string[], change: (place: Place) => Json | undefined): Json | undefined {
  const [step, ...rest] = path;
  const { ordered, live, trail } = place;
  if (step === undefined) return change(place);
  if (Array.isArray(ordered)) {
    return ordered.flatMap((item, index) => {
      const other = step === '*' || step === String(index) ? counterpart(item, index, live) : undefined;
      if (other === undefined) return [item];
      const next = rewrite({ ordered: item, live: other, trail: [...trail, { item: other }] }, rest, change);
      return next === undefined ? [] : [next];
    });
  }
  if (ordered !== undefined && !isJsonObject(ordered)) return ordered;
  let result = ordered;
  for (const key of step === '*' ? Object.keys({ ...ordered, ...objectOrEmpty(live) }) : [step]) {
    const inner = { ordered: ownField(ordered, key), live: ownField(objectOrEmpty(live), key), trail: [...trail, key] };
    const next = rewrite(inner, rest, change);
    if (next !== inner.ordered) result = withValueAt(result ?? {}, [key], next);
  }
  return result;
}

/**
 * A copy of `ordered` with what `change` gives at each place that a path leads to. `*` is any item or field. An item
 * that the live list does not have yet is left as it is.
 */
export function rewriteAt<T extends Json>(
  { ordered, live }: { ordered: T; live: Json },
  path: readonly string[],
  change: (place: Place) => Json | undefined,
): T {
  return rewrite({ ordered, live, trail: [] }, path, change) as T;
}

export function placesAt(pair: { ordered: Json; live: Json }, path: readonly string[]): Place[] {
  const places: Place[] = [];
  rewriteAt(pair, path, (place) => (places.push(place), place.ordered));
  return places;
}
