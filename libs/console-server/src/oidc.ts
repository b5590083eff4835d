import { messageOf, unauthorized, unavailable } from '@umbra/kube';
import { createDispatcher } from '@umbra/runtime';
import type * as OAuth from 'oauth4webapi';

export type OidcLoginOptions = {
  issuerUrl: string;
  clientId: string;
  /** Without one the console is a public client, which PKCE alone protects. */
  clientSecret?: string;
  scopes: string[];
  ca?: string;
};

/** What must be kept from the start of a login to its end. */
export type PendingLogin = { redirectUri: string; state: string; nonce: string; verifier: string };

const TIMEOUT_MS = 10_000;

/** The authorization code flow with PKCE. The server redeems the code, so the page never sees a token. */
export class OidcLogin {
  readonly #options: OidcLoginOptions;
  #dispatcher: ReturnType<typeof createDispatcher> | undefined;
  #provider: OAuth.AuthorizationServer | undefined;

  constructor(options: OidcLoginOptions) {
    this.#options = options;
  }

  async start(redirectUri: string): Promise<{ url: string; pending: PendingLogin }> {
    const [oauth, provider] = await Promise.all([import('oauth4webapi'), this.#discover()]);
    const [state, nonce] = [oauth.generateRandomState(), oauth.generateRandomNonce()];
    const verifier = oauth.generateRandomCodeVerifier();
    const url = new URL(provider.authorization_endpoint ?? '');
    const query = {
      response_type: 'code',
      client_id: this.#options.clientId,
      redirect_uri: redirectUri,
      scope: [...new Set(['openid', ...this.#options.scopes])].join(' '),
      state,
      nonce,
      code_challenge: await oauth.calculatePKCECodeChallenge(verifier),
      code_challenge_method: 'S256',
    };
    for (const [name, value] of Object.entries(query)) url.searchParams.set(name, value);
    return { url: url.href, pending: { redirectUri, state, nonce, verifier } };
  }

  /** Gives the ID token. It is for the hub to check its signature, and to say whom it names. */
  async finish({ redirectUri, state, nonce, verifier }: PendingLogin, callback: string): Promise<string> {
    const [oauth, provider] = await Promise.all([import('oauth4webapi'), this.#discover()]);
    const { clientId, clientSecret } = this.#options;
    const client = { client_id: clientId, [oauth.clockTolerance]: 60 };
    const authenticate = clientSecret ? oauth.ClientSecretPost(clientSecret) : oauth.None();
    try {
      const answer = oauth.validateAuthResponse(provider, client, new URLSearchParams(callback), state);
      const http = await this.#http();
      const response = await oauth.authorizationCodeGrantRequest(
        provider,
        client,
        authenticate,
        answer,
        redirectUri,
        verifier,
        http,
      );
      const expected = { expectedNonce: nonce, requireIdToken: true };
      return (await oauth.processAuthorizationCodeResponse(provider, client, response, expected)).id_token ?? '';
    } catch (cause) {
      const { error, error_description: description } = cause as Partial<OAuth.OAuth2Error>;
      throw unauthorized(`the sign-in failed: ${description ?? error ?? messageOf(cause)}`);
    }
  }

  async #discover(): Promise<OAuth.AuthorizationServer> {
    if (this.#provider) return this.#provider;
    const oauth = await import('oauth4webapi');
    const issuer = new URL(this.#options.issuerUrl);
    try {
      const provider = await oauth.processDiscoveryResponse(
        issuer,
        await oauth.discoveryRequest(issuer, await this.#http()),
      );
      if (!provider.authorization_endpoint?.startsWith('https://'))
        throw new Error('its authorization_endpoint is not an https URL');
      return (this.#provider = provider);
    } catch (error) {
      const cause = error instanceof Error && error.cause instanceof Error ? error.cause : error;
      throw unavailable(`the OIDC provider ${this.#options.issuerUrl} cannot be used: ${messageOf(cause)}`);
    }
  }

  async #http(): Promise<OAuth.HttpRequestOptions<string, unknown>> {
    const [{ customFetch }, { fetch }] = await Promise.all([import('oauth4webapi'), import('undici')]);
    const dispatcher = await (this.#dispatcher ??= createDispatcher({
      ca: this.#options.ca,
      maxResponseSize: 1024 * 1024,
    }));
    return {
      signal: AbortSignal.timeout(TIMEOUT_MS),
      [customFetch]: async (url: string, request: object) => {
        // The library takes only the platform's own Response.
        const reply = await fetch(url, { ...request, dispatcher });
        return new Response(await reply.arrayBuffer(), { status: reply.status, headers: [...reply.headers] });
      },
    };
  }
}
