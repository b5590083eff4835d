import { readFileSync } from 'node:fs';
import { isJsonObject, parseYaml, valueAt, type Json, type KubeObject } from '@umbra/kube';
import { run, tool } from '../harness/index.js';

const SETTINGS = parseYaml(readFileSync(new URL('../../deploy/argocd/health.yaml', import.meta.url), 'utf8'));
const SCRIPT = valueAt(SETTINGS, ['data', 'resource.customizations.health.apps.clusternet.io_Subscription']) as string;

function toLua(value: Json | undefined): string {
  if (typeof value === 'string') return `"${[...Buffer.from(value)].map((byte) => `\\${byte}`).join('')}"`;
  if (Array.isArray(value)) return `{${value.map(toLua).join()}}`;
  if (!isJsonObject(value)) return String(value ?? 'nil');
  return `{${Object.entries(value)
    .map(([key, member]) => `[${toLua(key)}]=${toLua(member)}`)
    .join()}}`;
}

/** Runs the shipped health check in Lua. As in Argo CD, it gets the object as `obj`, and no string library. */
export async function argoHealthOf(object: KubeObject): Promise<string> {
  const input = `
    local environment = { obj = ${toLua(object)}, ipairs = ipairs, pairs = pairs }
    local health = assert(load(${toLua(SCRIPT)}, "health", "t", environment))()
    io.write(health.status, ": ", health.message)`;
  return (await run(await tool('lua'), ['-'], { input })).stdout;
}
