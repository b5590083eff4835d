import { keyOf, reportable, type ObjectKey } from '@umbra/api';
import { SharedText } from '@umbra/delivery';
import { isJsonObject, parseJson, validateLabels, type KubeObject } from '@umbra/kube';
import { LRUCache } from 'lru-cache';

/** The shapes that have been found fit to store as they are, each with the key of its object. */
const sound = new LRUCache<string, ObjectKey>({
  maxSize: 4 * 1024 * 1024,
  sizeCalculation: (_key, shape) => shape.length,
});

const isTextMap = (value: unknown): boolean =>
  value === undefined || (isJsonObject(value) && Object.values(value).every((item) => typeof item === 'string'));

/** The object, if it is well formed and is the one that the key names. */
export function parseObject(text: string, key: ObjectKey): KubeObject | undefined {
  try {
    const object = parseJson(text) as KubeObject;
    const { name, labels, annotations } = object.metadata;
    const sound =
      [object.apiVersion, object.kind, name].every((field) => typeof field === 'string') &&
      isTextMap(labels) &&
      isTextMap(annotations);
    return sound && keyOf(object) === key && validateLabels(labels, '').length === 0 ? reportable(object) : undefined;
  } catch {
    return undefined;
  }
}

/** The JSON to store of such an object. A fleet reports much the same, so only the first of each shape is parsed. */
export function storableText(text: string, key: ObjectKey): SharedText | undefined {
  if (text.includes('\0')) return undefined;
  const shared = SharedText.of(text, key);
  if (sound.get(shared.shape) === key && shared.isPlain) return shared;
  const object = parseObject(text, key);
  if (!object) return undefined;
  const storable = JSON.stringify(object);
  if (storable !== text) return SharedText.of(storable, key);
  if (!shared.showsIn(JSON.stringify(object.metadata.labels ?? {}))) sound.set(shared.shape, key);
  return shared;
}
