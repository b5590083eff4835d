import type { IncomingMessage, ServerResponse } from 'node:http';
import type { Duplex } from 'node:stream';
import { text } from 'node:stream/consumers';
import { caHashOf, CONSOLE, PATH } from '@umbra/api';
import type { Client } from '@umbra/client';
import { badRequest, hasCode, methodNotAllowed, objectOrEmpty, parseJson, unauthorized } from '@umbra/kube';
import { checkCredential, type Backend } from './backend.js';
import { protocolsOf } from './forward.js';
import type { PendingLogin } from './oidc.js';
import { sendJson } from './replies.js';
import { SealedCookie } from './sealed-cookie.js';

export type Session = { proof: string; credential: string; client: Client };

const MAX_SIGN_IN_BYTES = 32 * 1024;

function proofOf(request: IncomingMessage): string {
  const offered = protocolsOf(request).find((protocol) => protocol.startsWith(CONSOLE.proofProtocol));
  return offered?.slice(CONSOLE.proofProtocol.length) ?? String(request.headers[CONSOLE.proofHeader] ?? '');
}

/** Signs browsers in and out, and finds the session behind a request. */
export class Sessions {
  readonly #backend: Backend;
  readonly #isSecure: boolean;
  /** Each open WebSocket, with the proof of its session. */
  readonly #sockets = new Map<Duplex, string>();

  constructor(backend: Backend, isSecure: boolean) {
    this.#backend = backend;
    this.#isSecure = isSecure;
  }

  /** Throws a 401 unless the request has both halves of a session. */
  of(request: IncomingMessage): Session {
    const proof = proofOf(request);
    const credential = this.#cookie(request, 'session').open(request.headers.cookie, proof);
    if (credential === undefined) throw unauthorized('sign in to the console first');
    return { proof, credential, client: this.#backend.clientFor(credential, request.socket.remoteAddress) };
  }

  /** The socket ends with the session. */
  hold({ proof }: Session, socket: Duplex): void {
    this.#sockets.set(socket, proof);
    socket.on('close', () => this.#sockets.delete(socket));
  }

  end({ proof, credential }: Session): void {
    this.#backend.forget?.(credential);
    for (const [socket, owner] of this.#sockets) if (owner === proof) socket.destroy();
  }

  closeSockets(): void {
    for (const socket of this.#sockets.keys()) socket.destroy();
  }

  async describe(request: IncomingMessage, response: ServerResponse): Promise<void> {
    const { client } = this.of(request);
    await checkCredential(client);
    sendJson(response, { ...this.#backend.info, caHash: caHashOf(await client.text({ path: PATH.caCertificate })) });
  }

  async startOidc(request: IncomingMessage, response: ServerResponse): Promise<void> {
    if (!this.#backend.oidc) throw methodNotAllowed('this console has no OIDC provider');
    // The provider goes back only to an address that is registered with it.
    const { url, pending } = await this.#backend.oidc.start(`https://${request.headers.host}${CONSOLE.callback}`);
    const { proof, setCookie } = this.#cookie(request, 'login').seal(JSON.stringify(pending));
    sendJson(response, { url, proof }, 200, setCookie);
  }

  async signIn(request: IncomingMessage, response: ServerResponse): Promise<void> {
    if (!(Number(request.headers['content-length']) <= MAX_SIGN_IN_BYTES))
      throw badRequest(`a sign-in needs a Content-Length of at most ${MAX_SIGN_IN_BYTES}`);
    const { token, callback } = objectOrEmpty(parseJson(await text(request)));
    const credential =
      typeof callback === 'string'
        ? await this.#finishOidc(request, callback)
        : this.#backend.redeem(typeof token === 'string' ? token.trim() : '');
    // A link is spent by now, so its session begins even if the hub is away.
    if (this.#backend.method !== 'link')
      await checkCredential(this.#backend.clientFor(credential, request.socket.remoteAddress)).catch(
        (error: unknown) => {
          throw hasCode(error, 403) ? unauthorized('the token is only for joining') : error;
        },
      );
    const { proof, setCookie } = this.#cookie(request, 'session').seal(credential);
    sendJson(response, { proof }, 201, [...setCookie, ...this.#cookie(request, 'login').clear()]);
  }

  signOut(request: IncomingMessage, response: ServerResponse): void {
    this.end(this.of(request));
    sendJson(response, {}, 200, this.#cookie(request, 'session').clear());
  }

  async #finishOidc(request: IncomingMessage, callback: string): Promise<string> {
    const pending = this.#cookie(request, 'login').open(request.headers.cookie, proofOf(request));
    if (!this.#backend.oidc || pending === undefined) throw unauthorized('this sign-in was not started in this tab');
    return this.#backend.oidc.finish(JSON.parse(pending) as PendingLogin, callback);
  }

  /** Cookies ignore ports, so the port is in the name, and two consoles on one host keep apart. */
  #cookie({ headers }: IncomingMessage, purpose: string): SealedCookie {
    const port = /:(\d{1,5})$/.exec(headers.host ?? '')?.[1] ?? 'default';
    return new SealedCookie(`umbra-${purpose}-${port}`, this.#isSecure);
  }
}
