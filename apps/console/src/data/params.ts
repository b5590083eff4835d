import { navigate, usePathname, useSearch } from 'wouter/use-browser-location';

type Changes = Record<string, string | undefined>;

function changed(path: string, search: string, changes: Changes): string {
  const params = new URLSearchParams(search);
  for (const [name, value] of Object.entries(changes))
    if (value === undefined) params.delete(name);
    else params.set(name, value);
  return params.size > 0 ? `${path}?${params.toString()}` : path;
}

/** A parameter of the URL, which is where every tab and filter is kept. */
export const useParam = (name: string): string | undefined => new URLSearchParams(useSearch()).get(name) ?? undefined;

export const useParams = (name: string): string[] => new URLSearchParams(useSearch()).getAll(name);

/** Makes links to this view with other parameters. */
export function useHere(): (changes: Changes) => string {
  const [path, search] = [usePathname(), useSearch()];
  return (changes) => changed(path, search, changes);
}

/** What is typed replaces the entry in the history, so that Back does not go letter by letter. */
export function setParams(changes: Changes, how: 'push' | 'replace' = 'push'): void {
  navigate(changed(location.pathname, location.search, changes), { replace: how === 'replace' });
}
