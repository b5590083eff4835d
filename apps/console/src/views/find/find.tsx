import { listSome } from '@umbra/api';
import { useEffect, useId, useMemo, useState, type KeyboardEvent, type ReactNode } from 'react';
import { navigate } from 'wouter/use-browser-location';
import { useClusters, useSubscriptions } from '../../data/fleet.js';
import { useKinds } from '../../data/kinds.js';
import { setParams, useParam } from '../../data/params.js';
import { useRead } from '../../data/read.js';
import { RIGHTS, useAccess } from '../../data/rights.js';
import { visible } from '../../data/text.js';
import { objectUrl } from '../../routes.js';
import { Dialog } from '../../ui/dialog.js';
import { KeyName } from '../../ui/text.js';
import { readCatalogue } from './catalogue.js';
import { entryOf, search, type Hit } from './entries.js';

const MAX_SHOWN = 30;

function useEntries(): { entries: ReturnType<typeof entryOf>[]; note: string | undefined } {
  const [{ items: clusters }, { items: subscriptions }] = [useClusters(), useSubscriptions()];
  const [kinds, access] = [useKinds().data, useAccess().data];
  const { data, isFetching } = useRead(
    [RIGHTS, 'catalogue', kinds?.size],
    kinds && access && ((hub, signal) => readCatalogue(hub, [...kinds.values()], access, signal)),
    2000,
  );
  const entries = useMemo(
    () => [...[...(subscriptions ?? []), ...(clusters ?? [])].map(entryOf), ...(data?.entries ?? [])],
    [clusters, subscriptions, data],
  );
  if (!data || isFetching) return { entries, note: 'Still looking…' };
  return { entries, note: data.incomplete[0] && `Not all were searched of: ${listSome(data.incomplete)}.` };
}

function FindDialog({ query }: { query: string }): ReactNode {
  const { entries, note } = useEntries();
  const hits = useMemo(() => search(entries, query), [entries, query]);
  const shown = hits.slice(0, MAX_SHOWN);
  // By key, since more may be found while the user chooses.
  const [chosen, setChosen] = useState<string>();
  const at = Math.max(
    0,
    shown.findIndex(({ key }) => key === chosen),
  );
  const id = useId();
  useEffect(() => {
    document.getElementById(`${id}-${at}`)?.scrollIntoView({ block: 'nearest' });
  }, [id, at]);
  const open = (hit: Hit | undefined): void => hit && navigate(objectUrl(hit.key), { replace: true });
  const onKeyDown = (event: KeyboardEvent): void => {
    const step = { ArrowDown: 1, ArrowUp: -1, Enter: 0 }[event.key];
    if (step === undefined) return;
    event.preventDefault();
    if (step === 0) open(shown[at]);
    else setChosen(shown.at((at + step) % shown.length)?.key);
  };
  const count =
    hits.length > MAX_SHOWN
      ? `The first ${MAX_SHOWN} of ${hits.length.toLocaleString('en')}.`
      : `${hits.length} found.`;
  return (
    <Dialog title="Find" className="find" onClose={() => setParams({ find: undefined }, 'replace')}>
      <div className="dialog-body">
        <input
          role="combobox"
          aria-label="A name, a label or an image"
          aria-expanded={shown.length > 0}
          aria-controls={id}
          aria-activedescendant={shown.length > 0 ? `${id}-${at}` : undefined}
          placeholder="A name, a label or an image"
          spellCheck={false}
          autoComplete="off"
          value={query}
          onKeyDown={onKeyDown}
          onChange={({ target }) => {
            setChosen(undefined);
            setParams({ find: target.value }, 'replace');
          }}
        />
        <ul id={id} role="listbox" aria-label="Found" hidden={shown.length === 0}>
          {shown.map((hit, index) => (
            <li
              key={hit.key}
              id={`${id}-${index}`}
              role="option"
              aria-selected={index === at}
              onClick={() => open(hit)}
            >
              <KeyName of={hit.key} />
              <span className="muted small">
                {visible([hit.cluster && `in ${hit.cluster}`, hit.detail].filter(Boolean).join(' · '))}
              </span>
            </li>
          ))}
        </ul>
        <p className="muted small" role="status">
          {count} {note}
        </p>
      </div>
    </Dialog>
  );
}

function openOnShortcut(event: globalThis.KeyboardEvent): void {
  const isTyping =
    event.target instanceof Element && event.target.closest('input, textarea, select, [contenteditable]');
  const isShortcut = event.ctrlKey || event.metaKey ? event.key === 'k' : event.key === '/' && !isTyping;
  if (!isShortcut || document.querySelector('dialog[open]')) return;
  event.preventDefault();
  setParams({ find: '' });
}

export function Find(): ReactNode {
  const query = useParam('find');
  useEffect(() => {
    addEventListener('keydown', openOnShortcut);
    return () => removeEventListener('keydown', openOnShortcut);
  }, []);
  return query !== undefined && <FindDialog query={query} />;
}
