import { arrayOrEmpty, valueAt, type KubeObject } from '@umbra/kube';
import { counted } from '@umbra/overview';
import { memo, useEffect, useLayoutEffect, useMemo, useRef, useSyncExternalStore, type ReactNode } from 'react';
import { clusterOf, textAt } from '../../data/bound.js';
import { useParam } from '../../data/params.js';
import { visible } from '../../data/text.js';
import { useConnection } from '../../data/watch.js';
import { Filter } from '../../ui/controls.js';
import { LogBook, type LogLine, type LogSource } from './log-book.js';
import { podPath } from './pods-of.js';

const MAX_SOURCES = 40;

/** Each container that has run. A restart makes it another source. */
function sourcesOf(pod: KubeObject): LogSource[] {
  const statuses = ['initContainerStatuses', 'containerStatuses'].flatMap((field) =>
    arrayOrEmpty(valueAt(pod, ['status', field])),
  );
  return statuses.flatMap((status) => {
    const [container = '', run] = [textAt(status, 'name'), textAt(status, 'containerID')];
    if (!run) return [];
    const label = `${clusterOf(pod)} ${pod.metadata.name}${statuses.length > 1 ? `/${container}` : ''}`;
    return {
      id: `${label} ${run}`,
      label,
      path: podPath(pod),
      container,
      isRunning: !!valueAt(status, ['state', 'running']),
    };
  });
}

const Line = memo(function Line({ line: { time, source, text, isNotice } }: { line: LogLine }): ReactNode {
  return (
    <span className={isNotice ? 'line removed' : 'line'}>
      <span className="muted wide-only">{visible(time.slice(11, 19))} </span>
      <span className="key">{visible(source)}</span> {visible(text)}
      {'\n'}
    </span>
  );
});

export function Logs({ pods }: { pods: KubeObject[] }): ReactNode {
  const { streams } = useConnection();
  const book = useMemo(() => new LogBook((path, signal) => streams.lines(path, signal)), [streams]);
  const sources = useMemo(() => pods.flatMap(sourcesOf), [pods]);
  useEffect(() => book.follow(sources.slice(0, MAX_SOURCES)), [book, sources]);
  useEffect(() => () => book.follow([]), [book]);
  const filter = (useParam('grep') ?? '').toLowerCase();
  const lines = useSyncExternalStore(book.lines.subscribe, book.lines.get).filter(({ source, text }) =>
    `${source} ${text}`.toLowerCase().includes(filter),
  );
  const box = useRef<HTMLPreElement>(null);
  const isAtEnd = useRef(true);
  useLayoutEffect(() => {
    if (isAtEnd.current) box.current?.scrollTo({ top: box.current.scrollHeight });
  });
  const following =
    sources.length > MAX_SOURCES
      ? `${MAX_SOURCES} of ${sources.length} containers`
      : counted(sources.length, 'container');
  return (
    <>
      <div className="row toolbar">
        <Filter param="grep" label="Show only lines with" />
        <span className="muted small">Following {following}. Times are UTC.</span>
      </div>
      <pre
        ref={box}
        className="code log"
        tabIndex={0}
        role="log"
        aria-live="off"
        aria-label="Log lines"
        onScroll={({ currentTarget: { scrollHeight, scrollTop, clientHeight } }) =>
          (isAtEnd.current = scrollHeight - scrollTop - clientHeight < 30)
        }
      >
        {lines.map((line) => (
          <Line key={line.id} line={line} />
        ))}
      </pre>
    </>
  );
}
