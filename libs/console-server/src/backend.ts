import type { SessionInfo, SignInMethod } from '@umbra/api';
import type { Client } from '@umbra/client';
import type { OidcLogin } from './oidc.js';

/** How the console's server reaches the hub. It has no rights but those of the credential that it is handed. */
export interface Backend {
  /** What the user offers in order to sign in. */
  readonly method: Exclude<SignInMethod, 'oidc'>;
  readonly oidc?: OidcLogin;
  readonly info: SessionInfo;
  /** The credential for what the user offered, or a 401. The hub is then asked whether it is good. */
  redeem(offered: string): string;
  /** Throws a 401 for a credential that it has forgotten. `address` is the browser's, for the audit log. */
  clientFor(credential: string, address: string | undefined): Client;
  /** Called when a session has ended. */
  forget?(credential: string): void;
}

/** Throws a 401 once the credential has ended. It asks for discovery, which any person may read and nothing audits. */
export async function checkCredential(client: Client): Promise<void> {
  await client.request({ path: '/api', timeoutMs: 5000 });
}
