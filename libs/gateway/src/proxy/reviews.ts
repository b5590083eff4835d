import { intersectRules, isAdministrator, personMay, type Checked, type HubState } from '@umbra/access';
import { readObjectBody } from '@umbra/apiserver';
import { textAt } from '@umbra/interpreter';
import { arrayOrEmpty, objectOrEmpty, valueAt, withValueAt, type JsonObject } from '@umbra/kube';
import { reviewedRequest } from '@umbra/registry';
import type { FastifyReply, FastifyRequest } from 'fastify';
import type { Forwarding } from './forward.js';

const TIMEOUT_MS = 30_000;

export function isAccessReview({ info }: Checked, { pass }: Forwarding): boolean {
  return (
    info.group === 'authorization.k8s.io' &&
    info.resource.startsWith('selfsubject') &&
    info.verb === 'create' &&
    !isAdministrator(pass.user)
  );
}

/** A proxied request needs the consent of the hub and of the cluster, so `kubectl auth can-i` must ask both. */
export async function reviewThroughProxy(
  request: FastifyRequest,
  reply: FastifyReply,
  state: HubState,
  { info }: Checked,
  forwarding: Forwarding,
): Promise<FastifyReply> {
  const {
    upstream,
    cluster,
    pass: { user },
    path,
  } = forwarding;
  const kind = state.index.kinds.byResource(info.group, info.resource);
  const review = objectOrEmpty(await readObjectBody(request, kind?.schema ?? {}));
  const headers = { accept: 'application/json', 'content-type': 'application/json' };
  const { status, body } = await upstream.fetch(
    cluster,
    { method: 'POST', path, headers, user: user.name, groups: user.groups },
    { body: Buffer.from(JSON.stringify(review)), signal: AbortSignal.timeout(TIMEOUT_MS) },
  );
  let answer = JSON.parse(body.toString()) as JsonObject;
  if (status === 201 && kind?.kind === 'SelfSubjectRulesReview') {
    const granted = state.rights.rulesAt(user, {
      namespace: textAt(review, 'spec.namespace') ?? '',
      cluster,
      live: true,
    });
    const selfReviews = {
      verbs: ['create'],
      apiGroups: ['authorization.k8s.io', 'authentication.k8s.io'],
      resources: ['selfsubjectaccessreviews', 'selfsubjectrulesreviews', 'selfsubjectreviews'],
    };
    const theirs = arrayOrEmpty(valueAt(answer, ['status', 'resourceRules'])).map((rule) => ({
      apiGroups: [],
      resources: [],
      verbs: [],
      ...objectOrEmpty(rule),
    }));
    answer = withValueAt(answer, ['status', 'resourceRules'], intersectRules(theirs, [...granted, selfReviews]));
  } else if (status === 201 && !personMay(state, user, reviewedRequest(review), { family: 'proxy', cluster })) {
    answer = { ...answer, status: { allowed: false, reason: 'no Grant on the hub allows it' } };
  }
  return reply.code(status).send(answer);
}
