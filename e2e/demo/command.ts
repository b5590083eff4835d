// `npm run demo [-- --once]`. Pods run only in a sandbox, so the demo goes into one wherever it can.
import { delimiter } from 'node:path';
import { messageOf } from '@umbra/kube';
import { hasContainerRuntime, whyNoSandbox } from '../harness/abilities.js';
import type { ToolName } from '../harness/catalogue.js';
import { canSandbox, runInSandbox } from '../harness/sandbox.js';
import { openBridge } from './console.js';

const TOOLS: ToolName[] = ['etcd', 'kube-apiserver', 'kube-controller-manager', 'kube-scheduler', 'kubelet', 'kubectl'];

process.env.PATH = [process.env.PATH, '/usr/sbin', '/sbin'].join(delimiter);
if (whyNoSandbox() !== undefined && hasContainerRuntime() && (await canSandbox())) {
  const demo = ['--import', 'tsx', 'e2e/demo/main.ts', ...process.argv.slice(2)];
  const closeBridge = await openBridge();
  process.exitCode = await runInSandbox(demo, { build: false, tools: TOOLS }).catch((error: unknown) => {
    console.error(messageOf(error));
    return 1;
  });
  closeBridge();
} else await import('./main.js');
