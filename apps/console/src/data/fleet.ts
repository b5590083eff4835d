import { LABEL, type Cluster, type Subscription } from '@umbra/api';
import type { Delivery } from '@umbra/client/portable';
import { CLUSTERS, DELIVERIES, SUBSCRIPTIONS } from '@umbra/overview';
import type { View } from '../api/mirror.js';
import { usePlaces } from './rights.js';
import { HUB, useWatch } from './watch.js';

// All that the user may see of each. The shell keeps these watches open, so every view shares them.
export const useClusters = (): View<Cluster> => useWatch(CLUSTERS, HUB);
export const useSubscriptions = (): View<Subscription> =>
  useWatch(SUBSCRIPTIONS, usePlaces('apps.clusternet.io', 'subscriptions'));
export const useDeliveries = (): View<Delivery> => useWatch(DELIVERIES, usePlaces('umbra.dev', 'deliveries'));

/** The UID of the Subscription that a Delivery or a Revision belongs to. */
export const ownerOf = ({ metadata }: Delivery): string => metadata.labels?.[LABEL.subscription] ?? '';

export const nameOf = ({ metadata }: Subscription): string => `${metadata.namespace}/${metadata.name}`;
