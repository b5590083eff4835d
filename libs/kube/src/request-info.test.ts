import { expect, it } from 'vitest';
import { parseRequestInfo } from './request-info.js';

it.each([
  ['GET /api/v1/pods', { verb: 'list', resource: 'pods', namespace: '' }],
  ['GET /api/v1/namespaces/a', { verb: 'get', resource: 'namespaces', namespace: 'a', name: 'a' }],
  ['PUT /api/v1/namespaces/a/finalize', { verb: 'update', resource: 'namespaces', subresource: 'finalize' }],
  ['POST /api/v1/namespaces/a/chown', { resource: 'namespaces', name: 'a', subresource: 'chown' }],
  ['GET /apis/example.com/v1/namespaces/a/reports', { verb: 'list', resource: 'reports', namespace: 'a' }],
  ['GET /api/v1/namespaces/a/pods/b/log', { verb: 'get', name: 'b', subresource: 'log' }],
  ['GET /api/v1/namespaces/a/pods/b%2Fexec', { name: 'b', subresource: 'exec' }],
  ['GET /apis/apps/v1/watch/namespaces/a/deployments', { verb: 'watch', group: 'apps', namespace: 'a' }],
  ['GET /api/v1/pods?watch=&fieldSelector=metadata.name=b', { verb: 'watch', name: 'b' }],
  ['GET /api/v1/pods?fieldSelector=metadata.name=b&limit=x', { verb: 'list', name: '' }],
  ['DELETE /api/v1/namespaces/a/pods', { verb: 'deletecollection' }],
  ['POST /apis/apps/v1', { isResource: false, verb: 'post' }],
])('reads %s', (line, info) => {
  const [method = '', path = '', query] = line.split(/[ ?]/);
  expect(parseRequestInfo(method, path, new URLSearchParams(query))).toMatchObject(info);
});
