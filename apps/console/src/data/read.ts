import { QueryClient, useQuery, type UseQueryResult } from '@tanstack/react-query';
import type { ObjectClient } from '@umbra/client/portable';
import { hasCode, StatusError } from '@umbra/kube';
import { useEffect, useRef } from 'react';
import { useConnection } from './watch.js';

const isFinal = (error: unknown): boolean => error instanceof StatusError && error.code < 500 && error.code !== 429;

export const createQueryClient = (): QueryClient =>
  new QueryClient({
    defaultOptions: {
      queries: {
        retry: false,
        // The hub may be on this machine, so the browser's idea of being offline means nothing.
        networkMode: 'always',
        refetchOnWindowFocus: false,
        refetchInterval: ({ state }) => (state.error && !isFinal(state.error) ? 3000 : false),
      },
      mutations: { networkMode: 'always', gcTime: 0 },
    },
  });

type Read<T> = (hub: ObjectClient, signal: AbortSignal) => Promise<T>;

/** An answer that holds for a while. */
export function useRead<T>(key: unknown[], read: Read<T> | undefined, staleTime = 60_000): UseQueryResult<T> {
  const { hub } = useConnection();
  return useQuery({ queryKey: key, queryFn: read && (({ signal }) => read(hub, signal)), enabled: !!read, staleTime });
}

const AT_LEAST_EVERY_MS = 5000;

/** A subresource that cannot be watched. It is read again when `pulse`, which comes from a watch, changes. */
export function useFollowed<T>(key: unknown[], read: Read<T>, pulse: unknown): UseQueryResult<T> {
  const { hub } = useConnection();
  const query = useQuery({
    queryKey: key,
    queryFn: ({ signal }) => read(hub, signal),
    refetchInterval: ({ state }) => !isFinal(state.error) && AT_LEAST_EVERY_MS,
  });
  const { refetch, isFetching } = query;
  // Each refusal is a line in the audit log.
  const isRefused = hasCode(query.error, 403);
  const readAt = useRef(pulse);
  useEffect(() => {
    if (isFetching || isRefused || readAt.current === pulse) return;
    readAt.current = pulse;
    void refetch();
  }, [pulse, isFetching, isRefused, refetch]);
  return query;
}
