import { fileURLToPath } from 'node:url';

/** The package ships its charts beside `dist`, which is where this code runs from. */
export function agentChart(): string {
  return fileURLToPath(new URL('../deploy/charts/umbra-agent', import.meta.url));
}

export function consoleFolder(): string {
  return fileURLToPath(new URL('console', import.meta.url));
}
