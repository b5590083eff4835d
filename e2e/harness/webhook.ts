import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { createServer } from 'node:https';
import type { AddressInfo } from 'node:net';
import { join } from 'node:path';
import { json } from 'node:stream/consumers';
import type { JsonObject, KubeObject } from '@umbra/kube';
import type { Cluster } from './cluster.js';
import { manifest } from './manifests.js';

type Review = { apiVersion: string; kind: string; request: JsonObject & { uid: string; objects?: KubeObject[] } };

/** A server on loopback that admits every object, and converts one by changing its `apiVersion`. */
export interface Webhook {
  /** As a webhook configuration or a CRD spells it. */
  clientConfig: JsonObject;
  /** Each answer waits for this first. To hang, give a promise that is still pending. */
  beforeAnswer: (request: JsonObject) => unknown;
  /** A ValidatingWebhookConfiguration that sends creates and updates of one resource here. */
  validating(name: string, resource: string, more?: JsonObject): KubeObject;
  stop(): void;
}

/** It serves with the cluster's own certificate, and stops with the cluster. */
export async function startWebhook(cluster: Cluster): Promise<Webhook> {
  const read = (name: string): Buffer => readFileSync(join(cluster.folder, name));
  const server = createServer({ cert: read('server.crt'), key: read('server.key') }, (incoming, outgoing) => {
    const answer = async (): Promise<void> => {
      const { apiVersion, kind, request } = (await json(incoming)) as Review;
      await webhook.beforeAnswer(request);
      const convertedObjects = request.objects?.map((object) => ({ ...object, apiVersion: request.desiredAPIVersion }));
      const verdict = convertedObjects ? { convertedObjects, result: { status: 'Success' } } : { allowed: true };
      outgoing.setHeader('content-type', 'application/json');
      outgoing.end(JSON.stringify({ apiVersion, kind, response: { uid: request.uid, ...verdict } }));
    };
    answer().catch(() => outgoing.destroy());
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const clientConfig = {
    url: `https://127.0.0.1:${(server.address() as AddressInfo).port}`,
    caBundle: read('ca.crt').toString('base64'),
  };
  const webhook: Webhook = {
    clientConfig,
    beforeAnswer: () => undefined,
    validating: (name, resource, more) => {
      const rule = { apiGroups: ['*'], apiVersions: ['*'], resources: [resource], operations: ['CREATE', 'UPDATE'] };
      const common = { admissionReviewVersions: ['v1'], sideEffects: 'None', timeoutSeconds: 30 };
      return manifest('admissionregistration.k8s.io/v1', 'ValidatingWebhookConfiguration', name, {
        webhooks: [{ name: `${name}.example.com`, ...common, clientConfig, rules: [rule], ...more }],
      });
    },
    stop: () => server.close().closeAllConnections(),
  };
  cluster.beforeStop(() => webhook.stop());
  return webhook;
}
