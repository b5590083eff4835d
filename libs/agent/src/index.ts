export { Agent, type AgentOptions } from './agent.js';
export { certificatesIn } from './hub/route.js';
export { requestCertificate } from './hub/certificate.js';
export { dial, reconnectDelayMs } from './hub/dial.js';
export { Reporter } from './hub/reporter.js';
