import { badRequest, parseRequestInfo, type RequestInfo } from '@umbra/kube';

/** What servers may resolve in different ways: dot segments, empty ones, escaped separators and fragments. */
const AMBIGUOUS = /\/\/|\/(\.|%2e){1,2}(\/|$)|%2f|%5c|%00|[\\#]|[^!-~]/i;

export type Checked = { info: RequestInfo; query: URLSearchParams; /** With its query. */ path: string };

/** Reads a native path and query such that what is authorised is exactly what the cluster will read. */
export function checkPath(method: string, url: string): Checked {
  const at = url.indexOf('?');
  const [path, search] = at < 0 ? [url || '/', ''] : [url.slice(0, at) || '/', url.slice(at + 1)];
  if (!path.startsWith('/') || AMBIGUOUS.test(path))
    throw badRequest(`the path ${JSON.stringify(path)} has a dot segment, an empty segment or an escaped separator`);
  const query = new URLSearchParams(search);
  const info = parseRequestInfo(method, path, query);
  if (info.verb === '') throw badRequest(`the method ${method} is not proxied`);
  // Go drops a parameter with a semicolon or a bad escape, where this side would read it.
  const sent = /[;#]|%(?![0-9a-f]{2})|[^!-~]/i.test(search) ? query.toString() : search;
  return { info, query, path: sent === '' ? path : `${path}?${sent}` };
}
