import { AGENT_NAMESPACE } from '@umbra/api';
import { shellWord } from './words.js';

export type Joining = { hubUrl: string; secret: string; caHash: string; name: string; /** Its path. */ chart: string };

/** The two ways to start a cluster's agent, each as the lines of a shell command. */
export function joinCommands({ hubUrl, secret, caHash, name, chart }: Joining): { helm: string[]; process: string[] } {
  const values = Object.entries({ 'hub.url': hubUrl, 'hub.caHash': caHash, token: secret, name });
  const flags = Object.entries({ hub: hubUrl, 'ca-hash': caHash, token: secret, name });
  return {
    helm: [
      `helm install umbra-agent ${shellWord(chart)} --namespace ${AGENT_NAMESPACE} --create-namespace \\`,
      `  ${values.map(([key, value]) => `--set-string ${shellWord(`${key}=${value}`)}`).join(' ')}`,
    ],
    process: [`umbra-agent ${flags.map(([key, value]) => `--${key} ${shellWord(value)}`).join(' ')}`],
  };
}
