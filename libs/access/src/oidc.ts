import { messageOf, unauthorized, unavailable } from '@umbra/kube';
import { createDispatcher } from '@umbra/runtime';
import type { JWTPayload, JWTVerifyGetKey, RemoteJWKSet } from 'jose';
import { AUTHENTICATED, nameError, type Identity } from './identity.js';

export type OidcOptions = {
  issuerUrl: string;
  clientId: string;
  usernameClaim: string;
  usernamePrefix: string;
  groupsClaim: string;
  groupsPrefix: string;
  /** Without it, the system's certificate authorities are trusted. */
  ca?: string;
};

const ALGORITHMS = ['RS256', 'RS384', 'RS512', 'PS256', 'PS384', 'PS512', 'ES256', 'ES384', 'ES512', 'EdDSA'];
const TIMEOUT_MS = 5000;
/** How often a token with an unknown key, or a provider that is down, may cause a fetch. */
const COOLDOWN_MS = 2000;
const KEYS_MAX_AGE_MS = 10 * 60_000;
/** How far the provider's clock may be ahead. */
const SKEW_SECONDS = 60;

/** Reloads old keys, so that one that was withdrawn stops working. While that fails, the known keys serve with no wait. */
function keptFresh(keys: RemoteJWKSet): JWTVerifyGetKey {
  let reloadAt = 0;
  let isDown = false;
  return async (header, token) => {
    if (Date.now() >= reloadAt) {
      const reloaded = keys.reload().then(
        () => ([isDown, reloadAt] = [false, Date.now() + KEYS_MAX_AGE_MS]),
        () => ([isDown, reloadAt] = [true, Date.now() + COOLDOWN_MS]),
      );
      if (!isDown) await reloaded;
    }
    return keys(header, token);
  };
}

/** The libraries are loaded here, so that a hub without OIDC does not pay for them. */
async function discoverKeys({ issuerUrl, ca }: OidcOptions): Promise<JWTVerifyGetKey> {
  const [{ createRemoteJWKSet, customFetch }, { fetch }] = await Promise.all([import('jose'), import('undici')]);
  const dispatcher = await createDispatcher({ ca, maxResponseSize: 1024 * 1024 });
  const get = (url: string): ReturnType<typeof fetch> =>
    fetch(url, { dispatcher, redirect: 'error', signal: AbortSignal.timeout(TIMEOUT_MS) });
  const response = await get(`${issuerUrl.replace(/\/$/, '')}/.well-known/openid-configuration`);
  if (!response.ok) throw new Error(`its discovery document answered ${response.status}`);
  const { issuer, jwks_uri: keysUrl } = (await response.json()) as Record<string, unknown>;
  if (issuer !== issuerUrl) throw new Error(`it calls itself ${JSON.stringify(issuer)}`);
  if (typeof keysUrl !== 'string' || !keysUrl.startsWith('https://'))
    throw new Error('its jwks_uri is not an https URL');
  const keys = createRemoteJWKSet(new URL(keysUrl), {
    cacheMaxAge: Infinity,
    cooldownDuration: COOLDOWN_MS,
    [customFetch]: (url: string) => get(url) as Promise<never>,
  });
  return keptFresh(keys);
}

function identityOfClaims(claims: JWTPayload, options: OidcOptions): Identity {
  const claimed = claims[options.usernameClaim];
  if (typeof claimed !== 'string') throw unauthorized(`the ID token has no ${options.usernameClaim} claim`);
  if (options.usernameClaim === 'email' && (claims.email_verified ?? true) !== true)
    throw unauthorized("the ID token's email is not verified");
  const name = options.usernamePrefix + claimed;
  const groups = [claims[options.groupsClaim] ?? []]
    .flat()
    .filter((group) => typeof group === 'string')
    .map((group) => options.groupsPrefix + group)
    // Everyone is in it, so a provider that names it claims nothing.
    .filter((group) => group !== AUTHENTICATED);
  for (const asserted of [name, ...groups]) {
    const denial = nameError(asserted);
    if (denial) throw unauthorized(`the ID token names ${JSON.stringify(asserted)}: ${denial}`);
  }
  return { type: 'person', user: { name, groups: [...groups, AUTHENTICATED] }, expiresAt: (claims.exp ?? 0) * 1000 };
}

/** Checks ID tokens against one provider, which need not be up when the hub starts. */
export class OidcVerifier {
  #keys: Promise<JWTVerifyGetKey> | undefined;
  #retryAt = Infinity;

  constructor(readonly options: OidcOptions) {}

  async verify(token: string): Promise<Identity> {
    const { issuerUrl, clientId } = this.options;
    if (!this.#keys || Date.now() > this.#retryAt) {
      this.#retryAt = Infinity;
      this.#keys = discoverKeys(this.options).catch((error: unknown) => {
        this.#retryAt = Date.now() + COOLDOWN_MS;
        throw unavailable(
          `the OIDC provider ${issuerUrl} cannot be used: ${messageOf(error instanceof Error ? (error.cause ?? error) : error)}`,
        );
      });
    }
    const [keys, { jwtVerify }] = await Promise.all([this.#keys, import('jose')]);
    const { payload } = await jwtVerify(token, keys, {
      issuer: issuerUrl,
      audience: clientId,
      algorithms: ALGORITHMS,
      requiredClaims: ['exp'],
      clockTolerance: SKEW_SECONDS,
    }).catch((error: unknown) => {
      throw unauthorized(`the ID token is not valid: ${messageOf(error)}`);
    });
    // The library's tolerance covers the expiry too, which kube-apiserver's does not.
    if ((payload.exp ?? 0) * 1000 <= Date.now()) throw unauthorized('the ID token is not valid: its "exp" has passed');
    return identityOfClaims(payload, this.options);
  }
}
