import type { KubeObject } from '@umbra/kube';
import type { ListOptions, ObjectList, ObjectType } from './types.js';
import type { Wire } from './wire.js';

export interface WireList {
  metadata?: { resourceVersion?: string; continue?: string };
  items?: KubeObject[] | null;
}

const DEFAULT_PAGE_SIZE = 500;

export async function* listPages(
  wire: Wire,
  { path, apiVersion, kind }: ObjectType & { path: string },
  { labelSelector, fieldSelector, limit = DEFAULT_PAGE_SIZE, ...call }: ListOptions,
): AsyncGenerator<ObjectList> {
  let next: string | undefined;
  do {
    const query = { labelSelector, fieldSelector, limit, continue: next };
    const { metadata, items } = await wire.json<WireList>({ ...call, path, query });
    // Lists of built-in kinds leave the type out of their items.
    yield {
      items: (items ?? []).map((item) => Object.assign(item, { apiVersion, kind })),
      resourceVersion: metadata?.resourceVersion ?? '',
    };
    next = metadata?.continue;
  } while (next);
}
