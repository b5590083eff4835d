// Which URLs may be fetched for someone who is no administrator.

/** Reads `--chart-repositories` into URL prefixes. Throws if an entry is no URL of a repository. */
export function parseRepositories(entries: readonly string[]): URL[] {
  return entries.flatMap((entry) => {
    const [, scheme, host, path = ''] = /^(https?|oci):\/\/([^/?#@]+)(\/[^?#]*)?$/.exec(entry) ?? [];
    if (!host || !URL.canParse(`https://${host}`))
      throw new Error(`${entry} is not an http://, https:// or oci:// URL`);
    if (scheme !== 'oci') return new URL(entry);
    // A whole registry includes its token service, which is outside its API.
    return ['https', 'http'].map((protocol) => new URL(`${protocol}://${host}${path.length > 1 ? `/v2${path}` : ''}`));
  });
}

/** Servers disagree on whether these end a step of a path, so a URL with one could lead anywhere on its host. */
const AMBIGUOUS = /%2f|%5c|%25|;/i;

export function isWithin(prefixes: readonly URL[], { origin, pathname }: URL): boolean {
  return prefixes.some((prefix) => {
    const folder = prefix.pathname.replace(/\/?$/, '/');
    return (
      prefix.origin === origin && (folder === '/' || (`${pathname}/`.startsWith(folder) && !AMBIGUOUS.test(pathname)))
    );
  });
}
