import { messageOf } from '@umbra/kube';
import { createDispatcher } from '@umbra/runtime';
import type { Dispatcher } from 'undici';
import { ChartError } from '../chart-error.js';
import { isWithin } from './allowed.js';

export type DownloaderOptions = {
  /** Absent for administrators, who may fetch anything. */
  allowed: readonly URL[] | undefined;
  /** In place of the system's certificate authorities. */
  ca: string | undefined;
  timeoutMs: number;
  signal: AbortSignal;
};

export type Download = {
  /** What it is, for errors. */
  what: string;
  maxBytes: number;
  accept?: string;
  /** The header goes to that origin alone, wherever redirects lead. */
  login?: { origin: string; authorization: string };
};

export type Reply = { url: URL; status: number; headers: Dispatcher.ResponseData['headers']; body: Buffer };

const MAX_REDIRECTS = 5;
const REDIRECTS = [301, 302, 303, 307, 308];

/** A query can hold a signature. */
export const shown = ({ origin, pathname }: URL): string => origin + pathname;

const hasTls = ({ protocol }: URL): boolean => protocol === 'https:';

/** Gives the body of a success, and throws for any other reply. */
export function bodyOf({ url, status, body }: Reply, what: string): Buffer {
  if (status === 200) return body;
  if (status === 404) throw new ChartError('ChartNotFound', `${what} is not at ${shown(url)}`);
  if (status === 401 || status === 403)
    throw new ChartError('LoginRefused', `${shown(url)} refused the login (HTTP ${status}); check chartPullSecret`);
  throw new ChartError('RepositoryUnavailable', `${shown(url)} answered with HTTP ${status}`);
}

/** Makes all the requests for one chart, within one time limit. */
export class Downloader {
  readonly #options: DownloaderOptions;
  readonly #dispatcher: Promise<Dispatcher>;
  readonly #deadline: AbortSignal;
  /** Whether the repository has TLS, as told by the first URL that is fetched. */
  #isSecure: boolean | undefined;

  constructor(options: DownloaderOptions) {
    const { ca } = options;
    this.#options = options;
    this.#dispatcher = createDispatcher({ ca });
    this.#deadline = AbortSignal.timeout(options.timeoutMs);
  }

  async get(first: URL, download: Download): Promise<Reply> {
    let needsTls = (this.#isSecure ??= hasTls(first));
    for (let url = first, redirects = 0; redirects <= MAX_REDIRECTS; redirects++) {
      this.#check(url, needsTls);
      needsTls = hasTls(url);
      const reply = await this.#send(url, download).catch((error: unknown) => {
        throw this.#explain(error, url);
      });
      const { location } = reply.headers;
      if (!REDIRECTS.includes(reply.status) || typeof location !== 'string') return reply;
      url = linkFrom(url, location);
    }
    throw new ChartError('RepositoryUnavailable', `${shown(first)} redirects more than ${MAX_REDIRECTS} times`);
  }

  async close(): Promise<void> {
    await (await this.#dispatcher).destroy();
  }

  #check(url: URL, needsTls: boolean): void {
    const { allowed } = this.#options;
    if (allowed && !isWithin(allowed, url))
      throw new ChartError(
        'Forbidden',
        `only administrators may fetch ${shown(url)}, which is not within the hub's --chart-repositories`,
      );
    if (needsTls && !hasTls(url))
      throw new ChartError('UntrustedCertificate', `the repository leads to ${shown(url)}, which does without TLS`);
  }

  async #send(url: URL, { what, maxBytes, accept, login }: Download): Promise<Reply> {
    // Loaded here, so that a hub without charts does not pay for it.
    const { request } = await import('undici');
    const { statusCode, headers, body } = await request(url, {
      dispatcher: await this.#dispatcher,
      signal: AbortSignal.any([this.#deadline, this.#options.signal]),
      headers: {
        accept,
        'user-agent': 'umbra-hub',
        authorization: login?.origin === url.origin ? login.authorization : undefined,
      },
    });
    const chunks: Buffer[] = [];
    let bytes = 0;
    for await (const chunk of body as AsyncIterable<Buffer>) {
      if ((bytes += chunk.length) > maxBytes)
        throw new ChartError('TooLarge', `${what} at ${shown(url)} is over the limit of ${maxBytes / 2 ** 20} MiB`);
      chunks.push(chunk);
    }
    return { url, status: statusCode, headers, body: Buffer.concat(chunks) };
  }

  #explain(error: unknown, url: URL): ChartError {
    if (error instanceof ChartError) return error;
    if (this.#deadline.aborted)
      return new ChartError(
        'RepositoryUnavailable',
        `${shown(url)} took over ${this.#options.timeoutMs / 1000} seconds`,
      );
    const { code = '' } = error as NodeJS.ErrnoException;
    return /CERT|ISSUER|UNABLE_TO_VERIFY/.test(code)
      ? new ChartError(
          'UntrustedCertificate',
          `the certificate of ${url.origin} is not trusted (${messageOf(error)}); a private authority goes in the key ca.crt of chartPullSecret`,
        )
      : new ChartError('RepositoryUnavailable', `cannot reach ${url.origin}: ${messageOf(error) || code}`);
  }
}

/** A URL that a repository has given. */
export function linkFrom(base: URL, link: string): URL {
  const url = URL.canParse(link, base.href) ? new URL(link, base) : undefined;
  if (url?.protocol === 'https:' || url?.protocol === 'http:') return url;
  throw new ChartError('InvalidChart', `${shown(base)} leads to something that is no HTTP URL`);
}
