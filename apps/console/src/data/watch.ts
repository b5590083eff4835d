import type { ObjectType, Ref } from '@umbra/client/portable';
import type { KubeObject } from '@umbra/kube';
import { createContext, use, useCallback, useMemo, useSyncExternalStore } from 'react';
import type { Connection } from '../api/connection.js';
import { NO_VIEW, type Source, type View, type Watched } from '../api/mirror.js';

export const ConnectionContext = createContext<Connection | undefined>(undefined);

export function useConnection(): Connection {
  const connection = use(ConnectionContext);
  if (!connection) throw new Error('there is no session');
  return connection;
}

export type Selectors = Pick<Watched, 'labelSelector' | 'fieldSelector'>;

export const HUB: Source[] = [{}];

/** A live collection. Without a type or sources it waits. */
export function useWatch<T = KubeObject>(
  type: ObjectType | undefined,
  sources: Source[] | undefined,
  selectors?: Selectors,
): View<T> {
  const connection = useConnection();
  const key = JSON.stringify(
    type && sources ? { apiVersion: type.apiVersion, kind: type.kind, sources, ...selectors } : null,
  );
  const watched = useMemo(() => JSON.parse(key) as Watched | null, [key]);
  const subscribe = useCallback(
    (onChange: () => void) => {
      if (!watched) return () => undefined;
      const held = connection.watch(watched);
      const unsubscribe = held.mirror.view.subscribe(onChange);
      return () => {
        unsubscribe();
        held.release();
      };
    },
    [connection, watched],
  );
  return useSyncExternalStore(subscribe, () => (watched && connection.peek(watched)?.view.get()) ?? NO_VIEW) as View<T>;
}

export const fieldValue = (text: string): string => text.replace(/[\\,=]/g, '\\$&');

export type Live<T> = { object: T | undefined; isLoading: boolean; refusal: string | undefined };

/** One live object, on the hub or where `source` says. */
export function useLive<T = KubeObject>(ref: Ref | undefined, source?: Source): Live<T> {
  const fieldSelector = `metadata.name=${fieldValue(ref?.name ?? '')}`;
  const { items, failures } = useWatch<T>(ref, [{ ...source, namespace: ref?.namespace }], { fieldSelector });
  return { object: items?.[0], isLoading: !items, refusal: failures.find(({ isRefusal }) => isRefusal)?.message };
}
