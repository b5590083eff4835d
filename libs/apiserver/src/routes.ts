import { methodNotAllowed, parseRequestInfo, type Kind, type RequestInfo } from '@umbra/kube';
import type { FastifyInstance, FastifyReply, FastifyRequest } from 'fastify';
import { LARGE_BYTES, YAML_TYPE } from './body.js';
import { Documents, SHADOW_VERSION, versionInfo } from './documents.js';
import { SHADOW_GROUP, type Kinds } from './kinds.js';
import { isNative } from './native.js';
import { recordKey } from './record.js';
import { act } from './rest/act.js';
import { deleteCollection, deleteOne } from './rest/delete.js';
import type { ApiOptions, Exchange } from './rest/exchange.js';
import { get } from './rest/get.js';
import { list } from './rest/list.js';
import { verbsOf } from './rest/verbs.js';
import { warner } from './rest/warnings.js';
import { watch } from './rest/watch.js';
import { write } from './rest/write.js';
import { noSuchPath } from './server.js';
import type { Call } from './strategy.js';

export type { ApiOptions };

const HANDLERS: Record<string, ((exchange: Exchange) => void | Promise<void>) | undefined> = {
  get,
  list,
  watch,
  create: (exchange) => (exchange.call.info.subresource === '' ? write(exchange) : act(exchange)),
  update: write,
  patch: write,
  delete: deleteOne,
  deletecollection: deleteCollection,
};

/** The gate must judge a request in Clusternet's spelling by the group that it really reaches. */
function resolve(kinds: Kinds, info: RequestInfo): { info: RequestInfo; kind: Kind | undefined; anyVersion: boolean } {
  if (!info.isResource || info.group !== SHADOW_GROUP || info.version !== SHADOW_VERSION) {
    return { info, kind: kinds.byResource(info.group, info.resource, info.version), anyVersion: false };
  }
  const kind = kinds.all().find(({ plural }) => plural === info.resource);
  return { info: kind ? { ...info, group: kind.group, version: kind.version } : info, kind, anyVersion: true };
}

/** Whether the path has the shape of one of the kind's. The gate took its namespace at its word. */
function isPathOf(kind: Kind, { verb, group, resource, namespace, name, subresource, path }: RequestInfo): boolean {
  const steps = path.replace(/\/+$/, '').split('/');
  const many = verb === 'list' || verb === 'watch';
  if (!many && steps.at(-1) !== (subresource || name || resource)) return false;
  if (kind.namespaced) return namespace !== '' || many || name === '';
  return namespace === '' || (group === '' && resource === 'namespaces' && namespace === name);
}

function checkVerb({ call: { info, kind, cluster }, strategy }: Exchange): void {
  const { verb, name, namespace, subresource } = info;
  const verbs = verbsOf(kind, strategy, cluster !== undefined).get(subresource);
  if (!verbs) throw noSuchPath();
  const what = [kind.plural, subresource].filter(Boolean).join('/');
  if (!verbs.includes(verb)) {
    const why = cluster === undefined ? `it allows ${verbs.join(', ')}` : "a cluster's reports are read-only";
    throw methodNotAllowed(`${verb || 'this method'} is not allowed on ${what}: ${why}`);
  }
  if (verb === 'list' || verb === 'watch') return;
  if (((verb === 'create' && subresource === '') || verb === 'deletecollection') !== (name === '')) {
    throw methodNotAllowed(`${verb} on ${what} ${name === '' ? 'needs a' : 'takes no'} name in the path`);
  }
  if (kind.namespaced && namespace === '') throw methodNotAllowed(`${verb} on ${what} needs a namespace in the path`);
}

/** Whether a request can keep the thread for long. A list or a watch cannot, since it gives way by itself. */
function isLarge({ api, request: { headers }, call: { info, kind }, strategy, namespace }: Exchange): boolean {
  const { verb, name, subresource } = info;
  if (verb === 'list' || verb === 'watch') return false;
  if (verb === 'get' && subresource === '' && !headers.accept?.startsWith(YAML_TYPE)) return false;
  const isComputed = strategy.isCostly === true || (verb === 'create' && subresource !== '');
  const sizes = [
    Number(headers['content-length']),
    api.cache.get(recordKey(kind.groupKind, namespace, name))?.size ?? 0,
  ];
  return isComputed || headers['transfer-encoding'] !== undefined || sizes.some((size) => size >= LARGE_BYTES);
}

/** Serves the Kubernetes API. More specific routes, registered elsewhere, take precedence over these wildcards. */
export function registerApi(app: FastifyInstance, api: ApiOptions): void {
  const documents = new Documents(api);

  function sendDocument(request: FastifyRequest, reply: FastifyReply, path: string, inCluster: boolean): void {
    const document = documents.find(path, request.headers.accept, inCluster);
    if (!document) throw noSuchPath();
    if (request.method !== 'GET' && request.method !== 'HEAD') throw methodNotAllowed(`${path} can only be read`);
    reply.headers({ etag: document.etag, vary: 'Accept', 'cache-control': 'no-cache, private' });
    if (request.headers['if-none-match'] === document.etag) void reply.code(304).send();
    else void reply.header('content-type', document.type).send(document.bytes);
  }

  async function serve(
    request: FastifyRequest<{ Params: { cluster?: string } }>,
    reply: FastifyReply,
  ): Promise<FastifyReply> {
    const { cluster } = request.params;
    const [, url = '', search] = /^([^?]*)(.*)$/s.exec(request.url) ?? [];
    const query = new URLSearchParams(search);
    const path = cluster === undefined ? url : url.replace(/^(\/[^/]*){3}/, '');
    await api.cache.sync();
    const { info, kind, anyVersion } = resolve(api.kinds, parseRequestInfo(request.method, path, query));
    const pass = await api.gate(request, reply, info, cluster);
    if (!info.isResource) {
      sendDocument(request, reply, info.path, cluster !== undefined);
      return reply;
    }
    if (!kind || !isPathOf(kind, info)) throw noSuchPath();

    // The signal is read only by those that need it, since a gate may make it on demand.
    const call: Call = {
      user: pass.user,
      audit: pass.audit,
      authorize: pass.authorize,
      hold: pass.hold,
      get signal(): AbortSignal {
        return pass.signal;
      },
      info,
      kind,
      cluster,
      native: isNative(request),
      query,
      warn: warner(reply),
    };
    const namespace = kind.namespaced ? info.namespace : '';
    const exchange = { api, request, reply, query, call, strategy: api.strategy(kind), namespace, anyVersion };
    checkVerb(exchange);
    if (kind.deprecationWarning) call.warn(kind.deprecationWarning);
    const handle = async (rest?: Call['rest']): Promise<void> => {
      call.rest = rest;
      // A turn that waited for its own end would never come.
      call.inTurn = rest ? undefined : pass.inTurn;
      await HANDLERS[info.verb]?.(exchange);
    };
    await (pass.inTurn && isLarge(exchange) ? pass.inTurn(handle) : handle());
    return reply;
  }

  for (const path of ['/version', '/version/']) app.get(path, () => versionInfo(api.version));
  for (const path of ['/api', '/api/*', '/apis', '/apis/*', '/openapi/*', '/clusters/:cluster/shadow/*'])
    app.all(path, serve);
}
