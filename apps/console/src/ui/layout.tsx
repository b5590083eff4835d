import type { UseQueryResult } from '@tanstack/react-query';
import { messageOf } from '@umbra/kube';
import { Info, TriangleAlert } from 'lucide-react';
import { useEffect, useId, useState, type ReactNode } from 'react';
import { Link } from 'wouter';
import { useHere, useParam } from '../data/params.js';
import { visible } from '../data/text.js';
import type { Live } from '../data/watch.js';
import { Message } from './text.js';

type PageProps = {
  kind?: string;
  title: string;
  status?: ReactNode;
  about?: ReactNode;
  actions?: ReactNode;
  children?: ReactNode;
};

export function Page({ kind, title, status, about, actions, children }: PageProps): ReactNode {
  useEffect(() => {
    document.title = `${visible(title)} · Umbra`;
  }, [title]);
  return (
    <>
      <div className="page-head">
        <div>
          {kind && <p className="eyebrow">{kind}</p>}
          <div className="row">
            <h1>{visible(title)}</h1>
            {status}
          </div>
          {about && <p className="muted">{about}</p>}
        </div>
        {actions && <div className="row">{actions}</div>}
      </div>
      {children}
    </>
  );
}

export function Card({ title, aside, children }: { title: string; aside?: ReactNode; children: ReactNode }): ReactNode {
  const id = useId();
  return (
    <section className="card" aria-labelledby={id}>
      <div className="card-head">
        <h2 id={id}>{title}</h2>
        {aside && <div className="row">{aside}</div>}
      </div>
      {children}
    </section>
  );
}

/** The tab that the URL names, or the first. */
export function useTab<Name extends string>(names: readonly [Name, ...Name[]]): Name {
  const chosen = useParam('tab');
  return names.find((name) => name.toLowerCase() === chosen) ?? names[0];
}

export function Tabs({ names, current }: { names: readonly string[]; current: string }): ReactNode {
  const here = useHere();
  return (
    <nav className="tabs" aria-label="Sections">
      {names.map((name) => (
        <Link key={name} href={here({ tab: name.toLowerCase() })} aria-current={name === current ? 'page' : undefined}>
          {name}
        </Link>
      ))}
    </nav>
  );
}

export function Note({ children }: { children: ReactNode }): ReactNode {
  return (
    <div className="note">
      <Info aria-hidden />
      <div>{children}</div>
    </div>
  );
}

export function Failure({ error, children }: { error: unknown; children?: ReactNode }): ReactNode {
  return (
    <div className="note failing" role="alert">
      <TriangleAlert aria-hidden />
      <div>
        <Message text={messageOf(error)} />
        {children}
      </div>
    </div>
  );
}

export function Empty({ children }: { children: ReactNode }): ReactNode {
  return <p className="empty">{children}</p>;
}

export function Loading(): ReactNode {
  return (
    <p className="empty loading" role="status">
      Loading…
    </p>
  );
}

/** Shows the last answer for as long as there is one. */
export function Loaded<T>({
  query,
  children,
}: {
  query: UseQueryResult<T>;
  children: (data: T) => ReactNode;
}): ReactNode {
  if (query.data !== undefined) return children(query.data);
  return query.error ? <Failure error={query.error} /> : <Loading />;
}

/** The page of an object that is loading, refused or gone. */
export function Absent({ kind, title, live }: { kind: string; title: string; live: Live<unknown> }): ReactNode {
  return (
    <Page kind={kind} title={title}>
      {live.isLoading ? (
        <Loading />
      ) : (
        <Note>
          <Message text={live.refusal ?? `There is no such ${kind}, or none that you may see.`} />
        </Note>
      )}
    </Page>
  );
}

/** The first of a list that grows with the fleet, and a button for more. */
export function usePaged<T>(items: readonly T[], step: number): [shown: T[], more: ReactNode] {
  const [limit, setLimit] = useState(step);
  const more = items.length > limit && (
    <p className="more">
      <button type="button" onClick={() => setLimit(limit + step * 4)}>
        Show more
      </button>
      {limit.toLocaleString('en')} of {items.length.toLocaleString('en')}
    </p>
  );
  return [items.slice(0, limit), more];
}

type TableProps<T> = {
  label: string;
  headings: string[];
  items: readonly T[];
  keyOf(item: T): string;
  cells(item: T): ReactNode[];
};

/** On a phone each row becomes a block, with the headings beside its cells. */
export function Table<T>(props: TableProps<T>): ReactNode {
  const { label, headings, items } = props;
  const [shown, more] = usePaged(items, 25);
  return (
    <>
      <table className="list" aria-label={label}>
        <thead>
          <tr>
            {headings.map((heading) => (
              <th key={heading} scope="col">
                {heading}
              </th>
            ))}
          </tr>
        </thead>
        <tbody>
          {shown.map((item) => (
            <tr key={props.keyOf(item)}>
              {props.cells(item).map((cell, at) => (
                <td key={at} data-heading={headings[at]}>
                  {cell}
                </td>
              ))}
            </tr>
          ))}
        </tbody>
      </table>
      {more}
    </>
  );
}

export function Facts({ facts }: { facts: Record<string, ReactNode> }): ReactNode {
  return (
    <dl className="facts">
      {Object.entries(facts).map(
        ([name, value]) =>
          value !== undefined && (
            <div key={name}>
              <dt>{name}</dt>
              <dd>{value}</dd>
            </div>
          ),
      )}
    </dl>
  );
}
