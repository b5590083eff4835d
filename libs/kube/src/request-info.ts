import { parseFieldSelector, requiredFieldValue } from './field-selector.js';
import { parseLabelSelector } from './label-selector.js';
import { badRequest, hasCode } from './status.js';

/** What a request asks for, in the terms that authorisation uses. An absent part is the empty string. */
export type RequestInfo = {
  isResource: boolean;
  /** get, list, watch, create, update, patch, delete or deletecollection; off a resource, the lower-case method. */
  verb: string;
  group: string;
  version: string;
  resource: string;
  subresource: string;
  namespace: string;
  name: string;
  /** Percent-decoded. */
  path: string;
};

const VERBS: Record<string, string> = {
  POST: 'create',
  GET: 'get',
  HEAD: 'get',
  PUT: 'update',
  PATCH: 'patch',
  DELETE: 'delete',
};

/** A boolean query parameter, which in Kubernetes is true unless it is absent, `0` or `false`. */
export function queryFlag(query: URLSearchParams, name: string): boolean {
  const value = query.get(name);
  return value !== null && value !== '0' && value.toLowerCase() !== 'false';
}

function isInt64(text: string | null): boolean {
  return text === null || (/^[-+]?\d+$/.test(text) && BigInt.asIntN(64, BigInt(text)) === BigInt(text));
}

/** A real server takes no name from list options of which any is malformed. */
function selectedName(query: URLSearchParams): string {
  const fields = query.get('fieldSelector');
  if (!fields || !isInt64(query.get('limit')) || !isInt64(query.get('timeoutSeconds'))) return '';
  try {
    parseLabelSelector(query.get('labelSelector') ?? '');
    const name = requiredFieldValue(parseFieldSelector(fields), 'metadata.name') ?? '';
    return /^\.\.?$|[/%]/.test(name) ? '' : name;
  } catch (error) {
    if (hasCode(error, 400)) return '';
    throw error;
  }
}

function decodePath(path: string): string {
  try {
    return path.includes('%') ? decodeURIComponent(path) : path;
  } catch {
    throw badRequest(`the path ${JSON.stringify(path)} has a malformed percent escape`);
  }
}

function splitPath(path: string): string[] {
  const parts = path.split('/');
  return parts.slice(parts.findIndex(Boolean), parts.findLastIndex(Boolean) + 1);
}

/**
 * Reads a request as kube-apiserver does, since it also authorises requests that a real server will then read. Like
 * that server it decodes before it splits, so `%2F` separates segments. `rawPath` has no query.
 */
export function parseRequestInfo(method: string, rawPath: string, query: URLSearchParams): RequestInfo {
  const path = decodePath(rawPath);
  const [prefix, ...parts] = splitPath(path);
  if (!((prefix === 'api' && parts.length >= 2) || (prefix === 'apis' && parts.length >= 3))) {
    const absent = { group: '', version: '', resource: '', subresource: '', namespace: '', name: '' };
    return { isResource: false, verb: method.toLowerCase(), ...absent, path };
  }
  const group = prefix === 'apis' ? (parts.shift() ?? '') : '';
  const version = parts.shift() ?? '';

  let verb = VERBS[method] ?? '';
  if (parts[0] === 'watch' || parts[0] === 'proxy') {
    if (parts.length < 2) throw badRequest(`the path ${JSON.stringify(path)} names no resource`);
    verb = parts.shift() ?? '';
  }

  const namespace = parts[0] === 'namespaces' ? (parts[1] ?? '') : '';
  if (parts[0] === 'namespaces' && parts[2] !== undefined && !isNamespaceSubresource(group, parts[2])) {
    parts.splice(0, 2);
  }
  const resource = parts[0] ?? '';
  const subresource = verb === 'proxy' ? '' : (parts[2] ?? '');
  let name = parts[1] ?? '';

  if (name === '' && verb === 'get') {
    verb = queryFlag(query, 'watch') ? 'watch' : 'list';
    name = selectedName(query);
  } else if (name === '' && verb === 'delete') {
    verb = 'deletecollection';
  }
  return { isResource: true, verb, group, version, resource, subresource, namespace, name, path };
}

/** The hub gives every template subresources of its own. The core group has no resources of those names. */
function isNamespaceSubresource(group: string, name: string): boolean {
  if (name === 'status' || name === 'finalize') return true;
  return group === '' && ['reports', 'bound', 'why', 'chown'].includes(name);
}
