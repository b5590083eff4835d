import type { IncomingHttpHeaders } from 'node:http';

type Headers = Record<string, string | string[]>;

const HOP_BY_HOP = [
  'connection',
  'keep-alive',
  'proxy-connection',
  'proxy-authenticate',
  'te',
  'trailer',
  'transfer-encoding',
  'upgrade',
];
const NOT_SENT = new Set([
  ...HOP_BY_HOP,
  'host',
  'authorization',
  'proxy-authorization',
  'cookie',
  'expect',
  'forwarded',
  'x-real-ip',
]);
/** A cluster may not speak for the hub's origin. */
const NOT_RETURNED = new Set([
  ...HOP_BY_HOP,
  'set-cookie',
  'set-cookie2',
  'location',
  'refresh',
  'alt-svc',
  'strict-transport-security',
  'clear-site-data',
  'www-authenticate',
  'service-worker-allowed',
]);
const CLAIMS_IDENTITY = /^(impersonate-|x-remote-|x-forwarded-)/;
const BEARER_PROTOCOL = 'base64url.bearer.authorization.k8s.io.';

const listOf = (value: string | string[] | undefined): string[] =>
  [value ?? []]
    .flat()
    .flatMap((line) => line.split(','))
    .map((item) => item.trim());

export function requestHeaders(incoming: IncomingHttpHeaders): Headers {
  const named = listOf(incoming.connection)
    .map((name) => name.toLowerCase())
    .filter((name) => name !== 'content-length');
  const headers: Headers = {};
  for (const [name, value] of Object.entries(incoming)) {
    if (value === undefined || NOT_SENT.has(name) || CLAIMS_IDENTITY.test(name) || named.includes(name)) continue;
    // Browsers put their token here.
    headers[name] =
      name === 'sec-websocket-protocol'
        ? listOf(value)
            .filter((protocol) => !protocol.startsWith(BEARER_PROTOCOL))
            .join(', ')
        : value;
  }
  return headers;
}

/** A redirect within the cluster is kept, under the hub's path for it. Any other is dropped. */
function redirectWithin(location: string, { prefix, path }: { prefix: string; path: string }): string | undefined {
  const base = new URL(path, 'https://cluster.invalid');
  const target = URL.canParse(location, base.href) ? new URL(location, base) : undefined;
  return target?.origin === base.origin ? prefix + target.pathname + target.search : undefined;
}

export function responseHeaders(incoming: Headers, at: { prefix: string; path: string }): Headers {
  const headers: Headers = {};
  for (const [name, value] of Object.entries(incoming))
    if (!NOT_RETURNED.has(name.toLowerCase())) headers[name.toLowerCase()] = value;
  const location = typeof incoming.location === 'string' ? redirectWithin(incoming.location, at) : undefined;
  if (location) headers.location = location;
  // A page from a cluster gets an origin of its own, so its scripts cannot call the hub as the viewer.
  headers['content-security-policy'] = 'sandbox allow-scripts allow-forms';
  headers['x-content-type-options'] = 'nosniff';
  return headers;
}
