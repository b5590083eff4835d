export { reviewedRequest } from './kinds/reviews.js';
export { POD_STREAMS } from './kinds/template.js';
export { NamespaceQuota, type Quota } from './quota.js';
export { createStrategies, ENCRYPTED, type RegistryOptions } from './strategies.js';
