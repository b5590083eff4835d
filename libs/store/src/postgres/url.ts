import { StoreRefused } from '../store.js';

/** One of the hosts that a URL names. */
export type Host = {
  /** For messages. It holds no password. */
  name: string;
  url: string;
  /** For when the server takes no TLS. Absent if the URL asks for TLS. */
  plainUrl?: string;
};

/** With one of these, and no `sslmode` that says otherwise, TLS is required and verified. */
const TLS_PARAMETERS = ['ssl', 'sslrootcert', 'sslcert', 'sslkey', 'sslnegotiation'];

/** libpq verifies less under these. A URL that has been verified must not stop being so with an upgrade. */
const VERIFIED_MODES = ['allow', 'prefer', 'require', 'verify-ca'];

/** The `pg` library knows one host, and never falls back from TLS. This gives it a URL for each try that libpq would make. */
export function hostsOf(url: string, defaultMode: string | undefined): Host[] {
  const [, before = '', list = '', after = ''] = /^([a-z]+:\/\/(?:[^/?#]*@)?)([^/?#]*)([^#]*)/.exec(url) ?? [];
  return list.split(',').map((host) => {
    const single = before + host + after;
    if (!URL.canParse(single)) throw new StoreRefused('the postgres:// URL is malformed: percent-encode its password');
    const { pathname, searchParams } = new URL(single);
    const name = host + pathname;
    // Of a repeated parameter, the library takes the last.
    const withMode = (mode: string): string =>
      `${single}${after.includes('?') ? '&' : '?'}uselibpqcompat=false&sslmode=${mode}`;
    const hasTlsParameter = TLS_PARAMETERS.some((parameter) => searchParams.has(parameter));
    const mode = searchParams.get('sslmode') || (hasTlsParameter ? '' : defaultMode);
    if (!mode && !hasTlsParameter) return { name, url: withMode('no-verify'), plainUrl: withMode('disable') };
    // The library verifies these today, with a warning that its next version will not.
    const isVerified = VERIFIED_MODES.includes(mode ?? '') && !searchParams.has('uselibpqcompat');
    return { name, url: isVerified ? withMode('verify-full') : single };
  });
}
