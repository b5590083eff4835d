import type { Client } from '@umbra/client';
import type { Condition, KubeObject } from '@umbra/kube';

export async function answersReady(client: Client): Promise<boolean> {
  const request = await client.open({ method: 'GET', path: '/readyz', signal: AbortSignal.timeout(5000) });
  return new Promise((resolve, reject) => {
    request.on('response', (response) => resolve(response.resume().statusCode === 200));
    request.on('error', reject).end();
  });
}

export function conditionOf(object: KubeObject, type: string): Condition | undefined {
  const status = object.status as { conditions?: Condition[] } | undefined;
  return status?.conditions?.find((condition) => condition.type === type);
}
