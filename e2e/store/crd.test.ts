import { afterAll, beforeAll } from 'vitest';
import { startCluster, type Cluster } from '../harness/index.js';
import { describeConformance } from './conformance.js';
import { describeMoving } from './moving.js';
import type { Backend } from './rig.js';
import { describeUpgrading } from './upgrading.js';

let host: Cluster;
let stores = 0;
beforeAll(async () => void (host = await startCluster({ controllers: false })));
afterAll(() => host?.stop());

const backend: Backend = {
  create: () => `crd:${host.kubeconfig}?namespace=hub-${++stores}`,
  async storedBytes(url) {
    const records = { apiVersion: 'store.umbra.dev/v1', kind: 'StoreRecord', namespace: url.split('=')[1] };
    return JSON.stringify(await host.client.list(records)).length;
  },
};

describeConformance(backend);
describeMoving(backend);
describeUpgrading(backend);
