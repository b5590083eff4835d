export { hasCode, StatusError, type KubeObject } from '@umbra/kube';
export { Client } from './client.js';
export type { ServerOptions } from './endpoint.js';
export { ConfigError, ConnectionError } from './errors.js';
export type { KubeconfigOptions } from './kubeconfig.js';
export type * from './types.js';
export type * from './revision-types.js';
