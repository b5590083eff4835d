import { HUB_USER } from '@umbra/access';
import type { Objects } from '@umbra/apiserver';
import { hasCode } from '@umbra/kube';

export async function ensureNamespace(objects: Objects, name: string): Promise<void> {
  try {
    await objects.create({ apiVersion: 'v1', kind: 'Namespace', metadata: { name } }, HUB_USER);
  } catch (error) {
    if (!hasCode(error, 409)) throw error;
  }
}
