import { CONTAINER_LISTS } from '@umbra/interpreter';
import { isJsonObject, type Json, type JsonObject } from '@umbra/kube';

export type ImageParts = { registry: string; repository: string; tag: string; digest: string };
export type ImageChange = Partial<ImageParts> & { container?: string };

/** An absent part is the empty string. A first segment is a registry if it has a dot or a port, or is `localhost`. */
export function parseImage(image: string): ImageParts {
  const [reference = '', digest = ''] = image.split('@');
  const [first = '', ...rest] = reference.split('/');
  const hosted = rest.length > 0 && (/[.:]/.test(first) || first === 'localhost');
  const [repository = '', tag = ''] = (hosted ? rest.join('/') : reference).split(':');
  return { registry: hosted ? first : '', repository, tag, digest };
}

export function formatImage({ registry, repository, tag, digest }: ImageParts): string {
  return `${registry && `${registry}/`}${repository}${tag && `:${tag}`}${digest && `@${digest}`}`;
}

/** A new tag drops the old digest, which would otherwise keep pinning the old image. */
export function changeImage(image: string, { container, ...change }: ImageChange): string {
  return formatImage({ ...parseImage(image), ...(change.tag !== undefined && { digest: '' }), ...change });
}

/** Changes the image of every container, wherever in an object its pod specs are. Throws if there is none. */
export function changeImages(object: JsonObject, change: ImageChange): Json {
  let changed = 0;
  const visit = (value: Json, isContainer: boolean): Json => {
    if (Array.isArray(value)) return value.map((item) => visit(item, isContainer));
    if (!isJsonObject(value)) return value;
    if (!isContainer)
      return Object.fromEntries(
        Object.entries(value).map(([key, item]) => [key, item && visit(item, CONTAINER_LISTS.includes(key))]),
      );
    if (typeof value.image !== 'string' || (change.container ?? value.name) !== value.name) return value;
    changed++;
    return { ...value, image: changeImage(value.image, change) };
  };
  const result = visit(object, false);
  if (changed === 0)
    throw new Error(
      change.container ? `there is no container ${JSON.stringify(change.container)}` : 'there is no container',
    );
  return result;
}
