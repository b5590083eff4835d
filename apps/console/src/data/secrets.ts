import { ANNOTATION } from '@umbra/api';
import { isJsonObject, objectOrEmpty, valueAt, withValueAt, type Json, type KubeObject } from '@umbra/kube';

const HIDDEN = '(hidden)';

const isSecret = ({ apiVersion, kind }: KubeObject): boolean => apiVersion === 'v1' && kind === 'Secret';

/** A Secret, or an override of one. */
export const holdsSecrets = (object: KubeObject): boolean =>
  isSecret(object) || valueAt(object, ['spec', 'feed', 'kind']) === 'Secret';

/** With its values hidden, also in the copy that `kubectl apply` keeps. */
export function withoutSecrets(object: KubeObject): KubeObject {
  if (!holdsSecrets(object)) return object;
  const hide = (shown: KubeObject, path: string[], mask: (value: Json) => Json): KubeObject => {
    const value = valueAt(shown, path);
    return value === undefined ? shown : withValueAt(shown, path, mask(value));
  };
  const eachValue = (values: Json): Json =>
    Object.fromEntries(Object.keys(objectOrEmpty(values)).map((key) => [key, HIDDEN]));
  const eachPatch = (patches: Json): Json =>
    [patches].flat().map((patch) => (isJsonObject(patch) && 'value' in patch ? { ...patch, value: HIDDEN } : patch));
  let shown = hide(object, ['metadata', 'annotations', ANNOTATION.lastApplied], () => HIDDEN);
  for (const field of ['data', 'stringData']) shown = hide(shown, [field], eachValue);
  return hide(shown, ['spec', 'overrides'], eachPatch);
}
