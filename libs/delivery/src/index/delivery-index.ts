import type { ObjectKey } from '@umbra/api';
import type { Kinds } from '@umbra/apiserver';
import type { Interpreters } from '@umbra/interpreter';
import { Releases } from '../charts/releases.js';
import type { Histories } from '../revisions/history.js';
import type { StoreView } from '../schema.js';
import { ClusterMemos } from './cluster-memos.js';
import type { Clusters } from './clusters.js';
import type { Indexer } from './indexer.js';
import type { Ledgers } from './ledgers.js';
import type { Overrides } from './overrides.js';
import type { Readings } from './readings.js';
import type { Selections } from './selections.js';
import type { Source } from './source.js';
import type { Templates } from './templates.js';

/** Every input of delivery, arranged for the questions that decisions ask. Only the `Indexer` changes it. */
export interface DeliveryIndex {
  readonly stored: StoreView;
  readonly kinds: Kinds;
  readonly clusters: Omit<Clusters, 'set'>;
  readonly templates: Omit<Templates, 'refresh' | 'replaceSynthetic'>;
  readonly ledgers: Omit<Ledgers, 'setLedger' | 'setEntry'>;
  readonly overrides: Omit<Overrides, 'set' | 'templateChanged'>;
  readonly selections: Pick<Selections, 'get' | 'wanting'>;
  readonly interpreters: Interpreters;
  readonly readings: Pick<Readings, 'of' | 'namedIn'>;
  readonly releases: Omit<Releases, 'set'>;
  readonly histories: Omit<Histories, 'set'>;
  source(id: string): Source | undefined;
  sources(): Iterable<Source>;
  /** The templates in which a source's head differs from its latest Revision. */
  unrecorded(source: Source): ReadonlySet<ObjectKey>;
  /** Names all that people have asked of a source. It is the same on every replica that has seen the same writes. */
  fingerprint(source: Source): string;
  /** Remembers an answer that takes long to work out, until any input of delivery changes. */
  memo<T>(question: string, answer: () => T): T;
  /**
   * An index of `stored`, which is a layer over this one's store, that can be given objects, ledgers and Revisions which
   * this one never sees. It copies only what they touch. It reads all else from this index, as that stands at the time.
   */
  fork(stored: StoreView, now: number): Pick<Indexer, 'index' | 'state' | 'absorb' | 'settleInSteps'>;
  /** Remembers an answer that rests on one cluster's orders and reports alone, until one of those may have changed. */
  readonly inCluster: Pick<ClusterMemos, 'get'>;
}

/** Says what is worth working out again after a change. It may be given when nothing turns out to differ. */
export type Invalidation =
  /** The orders for these objects in these clusters. */
  | { type: 'orders'; sourceId: string; keys: readonly ObjectKey[]; clusterUids: readonly string[] }
  /** What a source wants: for these objects or, with no `keys`, in every way. */
  | { type: 'desired'; sourceId: string; keys?: readonly ObjectKey[] }
  /** Someone has changed a source, or something that it sends. */
  | { type: 'contents'; sourceId: string }
  /** A cluster became Ready, or stopped being so. */
  | { type: 'reachability'; clusterUid: string }
  | { type: 'interpreters' };
