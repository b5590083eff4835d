import { expect, it } from 'vitest';
import { requestHeaders, responseHeaders } from './headers.js';

it("drops the caller's credentials, claims of identity, and what Connection names", () => {
  const incoming = {
    accept: 'a',
    authorization: 'b',
    cookie: 'c',
    'impersonate-extra-scopes': 'd',
    'x-remote-group': 'e',
    connection: 'X-Private',
    'x-private': 'f',
    'sec-websocket-protocol': 'base64url.bearer.authorization.k8s.io.abc, v5.channel.k8s.io',
  };
  expect(requestHeaders(incoming)).toEqual({ accept: 'a', 'sec-websocket-protocol': 'v5.channel.k8s.io' });
});

it.each([
  ['/apis?x=1', '/clusters/c1/proxy/apis?x=1'],
  ['next', '/clusters/c1/proxy/api/next'],
  ['../../../../c2/proxy', '/clusters/c1/proxy/c2/proxy'],
  ['//elsewhere.invalid/', undefined],
  ['/\\elsewhere.invalid/', undefined],
  ['javascript:alert(1)', undefined],
])('turns a redirect to %s into %s', (location, kept) => {
  expect(responseHeaders({ location }, { prefix: '/clusters/c1/proxy', path: '/api/v1' }).location).toBe(kept);
});

it.each(['application/json', 'application/json, text/html', 'text/html'])('sandboxes a reply of type %s', (type) => {
  expect(responseHeaders({ 'content-type': type }, { prefix: '', path: '/' })).toMatchObject({
    'content-security-policy': expect.stringMatching(/^sandbox/),
    'x-content-type-options': 'nosniff',
  });
});
