export { Agent, type AgentOptions } from './agent.js';
export { certificatesIn } from './hub/route.js';
