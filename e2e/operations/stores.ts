import { startCluster, startPostgres } from '../harness/index.js';

/** A store under test. SQLite has no URL, since it is the hub's default. */
export type Backend = {
  url: string | undefined;
  kill(): Promise<unknown>;
  restart(): Promise<void>;
  stop(): Promise<void>;
};

export const SHARED_STORES: Record<string, () => Promise<Backend>> = {
  PostgreSQL: startPostgres,
  'custom resources': async () => {
    const host = await startCluster({ controllers: false });
    const { apiServer } = host;
    return {
      url: `crd:${host.kubeconfig}?namespace=default`,
      kill: () => apiServer.kill(),
      restart: () => apiServer.restart(),
      stop: () => host.stop(),
    };
  },
};

const nothing = (): Promise<void> => Promise.resolve();

export const ALL_STORES: Record<string, () => Promise<Backend>> = {
  SQLite: () => Promise.resolve({ url: undefined, kill: nothing, restart: nothing, stop: nothing }),
  ...SHARED_STORES,
};
