import { forbiddenValue, tooLong } from '../causes.js';
import { objectOrEmpty, ownField } from '../json.js';
import { validateName, type NameRule } from '../names.js';
import { jsonEqual, type JsonObject, type KubeObject } from '../object.js';
import { invalidValue, requiredValue, type StatusCause } from '../status.js';
import { fixed, selectable, textOf, type Family } from './family.js';

const MAX_DATA_BYTES = 1024 * 1024;

const REQUIRED_KEYS = new Map([
  ['kubernetes.io/tls', ['tls.crt', 'tls.key']],
  ['kubernetes.io/dockerconfigjson', ['.dockerconfigjson']],
  ['kubernetes.io/dockercfg', ['.dockercfg']],
  ['kubernetes.io/ssh-auth', ['ssh-privatekey']],
]);

const keyRule: NameRule = (key) =>
  /^[-.\w]{1,253}$/.test(key) && key !== '.' && !key.startsWith('..')
    ? undefined
    : "a key must be 1 to 253 letters, digits, '-', '_' or '.', and may not be '.' or start with '..'";

function validateData(
  object: KubeObject,
  previous: KubeObject | undefined,
  maps: Record<string, BufferEncoding>,
): StatusCause[] {
  const causes: StatusCause[] = [];
  const earlier: JsonObject[] = [];
  let bytes = 0;
  for (const [map, encoding] of Object.entries(maps)) {
    const data = objectOrEmpty(object[map]);
    for (const key of Object.keys(data)) {
      if (keyRule(key)) causes.push(...validateName(keyRule, key, `${map}[${key}]`));
      if (earlier.some((other) => Object.hasOwn(other, key)))
        causes.push(invalidValue(`data[${key}]`, key, `duplicate of key present in ${map}`));
      bytes += Buffer.byteLength(textOf(data[key]), encoding);
    }
    earlier.push(data);
  }
  if (bytes > MAX_DATA_BYTES) causes.push(tooLong('data', MAX_DATA_BYTES));
  if (previous?.immutable === true) {
    const changed = ['immutable', ...Object.keys(maps)].filter((field) => !jsonEqual(object[field], previous[field]));
    causes.push(...changed.map((field) => forbiddenValue(field, 'field is immutable when `immutable` is set')));
  }
  return causes;
}

function encodeStringData(secret: KubeObject): KubeObject {
  const { stringData, ...rest } = secret;
  if (stringData === undefined) return secret;
  const encoded = Object.entries(objectOrEmpty(stringData)).map(([key, value]): [string, string] => [
    key,
    Buffer.from(textOf(value)).toString('base64'),
  ]);
  return encoded.length === 0
    ? rest
    : { ...rest, data: { ...objectOrEmpty(rest.data), ...Object.fromEntries(encoded) } };
}

function validateSecret(secret: KubeObject, previous: KubeObject | undefined): StatusCause[] {
  const missing = (REQUIRED_KEYS.get(textOf(secret.type)) ?? []).filter(
    (key) => ownField(objectOrEmpty(secret.data), key) === undefined,
  );
  return [
    ...(previous && previous.type !== secret.type ? [invalidValue('type', secret.type, 'field is immutable')] : []),
    ...validateData(secret, previous, { data: 'base64' }),
    ...missing.map((key) => requiredValue(`data[${key}]`)),
  ];
}

export function configFamily(): Family {
  return {
    kinds: {
      'v1/ConfigMap': {
        validate: (object, previous) => validateData(object, previous, { data: 'utf8', binaryData: 'base64' }),
      },
      'v1/Secret': {
        selectableFields: selectable({ type: '' }),
        normalize: encodeStringData,
        validate: validateSecret,
      },
    },
    types: { 'core.v1.Secret': fixed({ type: 'Opaque' }) },
  };
}
