import { parseBoundName, parseKey, type ObjectKey } from '@umbra/api';
import type { Query } from '@umbra/client/portable';
import { formatAge, type Labels } from '@umbra/kube';
import { useEffect, useState, type ReactNode } from 'react';
import { Link } from 'wouter';
import { capitalized, spansOf, visible } from '../data/text.js';
import { clusterUrl, objectUrl } from '../routes.js';

/** What a user, a cluster or the hub wrote. */
export function Message({ text = '' }: { text: string | undefined }): ReactNode {
  return spansOf(text).map(({ type, text: span }, at) => {
    if (type === 'text') return span;
    if (type === 'code') return <code key={at}>{span}</code>;
    return (
      <a key={at} href={span} target="_blank" rel="noreferrer noopener" className="inline">
        {span}
      </a>
    );
  });
}

export function Sentence({ text }: { text: string }): ReactNode {
  return <Message text={capitalized(text) + (/\w$/.test(text) ? '.' : '')} />;
}

/** `3m ago` or `in 3m`, which keeps itself current. */
export function When({ time }: { time: string | undefined }): ReactNode {
  const [now, setNow] = useState(Date.now);
  useEffect(() => {
    const timer = setInterval(() => setNow(Date.now()), 1000);
    return () => clearInterval(timer);
  }, []);
  const ms = now - Date.parse(time ?? '');
  if (Number.isNaN(ms)) return '–';
  return (
    <time dateTime={time} title={new Date(now - ms).toLocaleString()}>
      {ms > -1000 ? `${formatAge(Math.max(0, ms))} ago` : `in ${formatAge(-ms)}`}
    </time>
  );
}

/** A bound resource goes by the name that it has in its cluster. */
export function KeyName({ of }: { of: ObjectKey }): ReactNode {
  const { kind, namespace, name } = parseKey(of);
  return (
    <span className="name">
      <span className="kind">{kind}</span>{' '}
      {visible((namespace && `${namespace}/`) + (parseBoundName(name)?.name ?? name))}
    </span>
  );
}

export function ObjectLink({ to, query }: { to: ObjectKey; query?: Query }): ReactNode {
  return (
    <Link href={objectUrl(to, query)}>
      <KeyName of={to} />
    </Link>
  );
}

export function ClusterLink({ name }: { name: string }): ReactNode {
  return <Link href={clusterUrl(name)}>{name}</Link>;
}

export function Chips({ items, limit = 12 }: { items: string[]; limit?: number }): ReactNode {
  const [isWhole, setIsWhole] = useState(false);
  const shown = isWhole ? items : items.slice(0, limit);
  return (
    <span className="chips">
      {shown.map((item) => (
        <span key={item} className="chip">
          {visible(item)}
        </span>
      ))}
      {shown.length < items.length && (
        <button type="button" className="chip" onClick={() => setIsWhole(true)}>
          and {(items.length - limit).toLocaleString('en')} more
        </button>
      )}
    </span>
  );
}

export const labelWords = (labels: Labels = {}): string[] =>
  Object.entries(labels).map(([key, value]) => `${key}=${value}`);
