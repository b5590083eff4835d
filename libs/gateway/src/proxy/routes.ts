import { checkPath, type Authenticator, type Gatekeeper, type HubState } from '@umbra/access';
import { objectKey, parseBoundName, selectorIn, type ObjectKey } from '@umbra/api';
import { isNative, warner, type WatchCache } from '@umbra/apiserver';
import { BoundIndex, parseReportKey, targetClusters, type IndexedCluster } from '@umbra/delivery';
import { badRequest, conflict, matchesLabelSelector, notFound, parseLabelSelector, StatusError } from '@umbra/kube';
import { POD_STREAMS } from '@umbra/registry';
import type { FastifyInstance, FastifyReply, FastifyRequest } from 'fastify';
import { fanOut } from './fan-out.js';
import { forward } from './forward.js';
import { isAccessReview, reviewThroughProxy } from './reviews.js';
import type { Upstream } from './upstream.js';

export type ProxyOptions = {
  cache: Pick<WatchCache, 'sync'>;
  state: () => HubState;
  bound: BoundIndex;
  authenticator: Pick<Authenticator, 'identify'>;
  gatekeeper: Gatekeeper;
  upstream: Upstream;
};

const NATIVE = /^(\/clusters\/([^/?]+)\/proxy)((?:[/?].*)?)$/s;
const CLUSTERNET = /^(\/apis\/proxies\.clusternet\.io\/v1alpha1\/sockets\/([^/?]+)\/proxy\/direct)((?:[/?].*)?)$/s;
const DISCOVERY = /^\/apis?(\?|$)/;

type Target = { prefix: string; cluster: string; url: string };

/** The router decodes before it matches, so the raw URL is read again here, strictly. */
function targetIn(url: string, pattern: RegExp): Target {
  const [, prefix, cluster, rest = ''] = pattern.exec(url) ?? [];
  if (!prefix || !cluster) throw badRequest('the path that leads to the proxy must have no escapes');
  return { prefix, cluster, url: rest };
}

export function registerProxy(app: FastifyInstance, options: ProxyOptions): void {
  const { cache, state, bound, authenticator, gatekeeper, upstream } = options;

  async function proxy(
    request: FastifyRequest,
    reply: FastifyReply,
    { prefix, cluster: name, url }: Target,
  ): Promise<FastifyReply> {
    const checked = checkPath(request.method, url);
    const { info, path } = checked;
    const selector = selectorIn(name);
    if (selector !== undefined) {
      const labels = parseLabelSelector(selector);
      const among = [...state().index.clusters.all()].filter((cluster) => matchesLabelSelector(labels, cluster.labels));
      return fanOut(request, reply, {
        upstream,
        checked,
        pass: await gatekeeper.admit(request, reply, { info, family: 'fan-out', among }),
      });
    }
    const pass = await gatekeeper.admit(request, reply, { info, family: 'proxy', cluster: name });
    const [cluster] = pass.clusters;
    if (!cluster) throw notFound({ group: 'umbra.dev', plural: 'clusters' }, name);
    const forwarding = { upstream, cluster, pass, prefix, path };
    if (isAccessReview(checked, forwarding)) return reviewThroughProxy(request, reply, state(), checked, forwarding);
    await forward(request, reply, forwarding);
    return reply;
  }

  /** Where a Pod template is sent. Under `/native` a bare name may also be that of a bound Pod that the caller sees. */
  async function clustersWithPod(request: FastifyRequest, key: ObjectKey): Promise<IndexedCluster[]> {
    if (!isNative(request) || state().index.templates.get(key)) return targetClusters(state().index, key);
    // The gate refuses and audits a caller who has no identity.
    const identity = await authenticator.identify(request.raw).catch(() => undefined);
    const { index, rights } = state();
    return [...bound.byKey.get(key)]
      .flatMap((record) => index.clusters.get(parseReportKey(record.key).clusterUid) ?? [])
      .filter((cluster) => identity && rights.mayRead(identity.user, key, cluster));
  }

  /** A bound Pod names its cluster. A Pod template has one only while it is sent to just one. */
  async function podTarget(request: FastifyRequest, reply: FastifyReply): Promise<Target> {
    const { info, path } = checkPath(request.method, request.url);
    let pod = parseBoundName(info.name);
    if (!pod) {
      const clusters = (await clustersWithPod(request, objectKey('Pod', info.namespace, info.name))).map(
        ({ name }) => name,
      );
      if (clusters.length !== 1 || !clusters[0]) {
        await gatekeeper.admit(request, reply, { info, family: 'hub' });
        throw clusters.length === 0
          ? notFound({ group: '', plural: 'pods' }, info.name)
          : conflict(
              `the pod runs in several clusters; name one of: ${clusters.map((name) => `${info.name}~${name}`).join(', ')}`,
            );
      }
      pod = { name: info.name, cluster: clusters[0] };
    }
    const native = ['namespaces', info.namespace, 'pods', pod.name, info.subresource].map(encodeURIComponent).join('/');
    if (selectorIn(pod.cluster) !== undefined) throw notFound({ group: '', plural: 'pods' }, info.name);
    return {
      prefix: `/clusters/${encodeURIComponent(pod.cluster)}/proxy`,
      cluster: pod.cluster,
      url: `/api/v1/${native}${path.replace(/^[^?]*/, '')}`,
    };
  }

  const route = (
    path: string,
    find: (request: FastifyRequest, reply: FastifyReply) => Target | Promise<Target>,
  ): void => {
    app.all(path, async (request, reply) => {
      await cache.sync();
      const target = await find(request, reply);
      return proxy(request, reply, target).catch((error: unknown) => {
        // kubectl starts with discovery, and of a failure there it shows the warnings but not the Status.
        if (error instanceof StatusError && DISCOVERY.test(target.url)) warner(reply)(error.message);
        throw error;
      });
    });
  };
  for (const tail of ['', '/*']) {
    route(`/clusters/:cluster/proxy${tail}`, ({ url }) => targetIn(url, NATIVE));
    route(`/apis/proxies.clusternet.io/v1alpha1/sockets/:cluster/proxy/direct${tail}`, ({ url }) =>
      targetIn(url, CLUSTERNET),
    );
  }
  for (const subresource of POD_STREAMS) route(`/api/v1/namespaces/:namespace/pods/:name/${subresource}`, podTarget);
}
