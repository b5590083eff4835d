import { CONSOLE, type SessionInfo, type SignIn, type SignInMethod } from '@umbra/api';
import { messageOf } from '@umbra/kube';
import { navigate } from 'wouter/use-browser-location';
import { PROOF_KEY, requestJson } from './http.js';

const PENDING_KEY = 'umbra-login';

type Pending = { proof: string; returnTo: string };

export const signInMethods = (): Promise<SignInMethod[]> => requestJson({ path: CONSOLE.methods });
export const readSession = (): Promise<SessionInfo> => requestJson({ path: CONSOLE.session });

export async function signIn(body: SignIn, pendingProof = ''): Promise<void> {
  const { proof } = await requestJson<{ proof: string }>({ method: 'POST', path: CONSOLE.session, body }, pendingProof);
  localStorage.setItem(PROOF_KEY, proof);
}

/** Without the proof the cookie is of no use, so this holds even if the server cannot be told. */
export async function signOut(): Promise<void> {
  const told = requestJson({ method: 'DELETE', path: CONSOLE.session, timeoutMs: 3000 });
  localStorage.removeItem(PROOF_KEY);
  await told.catch(() => undefined);
}

export async function goToProvider(): Promise<void> {
  const { url, proof } = await requestJson<{ url: string; proof: string }>({ method: 'POST', path: CONSOLE.oidc });
  const pending: Pending = { proof, returnTo: location.pathname + location.search };
  sessionStorage.setItem(PENDING_KEY, JSON.stringify(pending));
  location.assign(url);
}

/** Redeems a one-time link or a provider's answer, if the URL is one, and takes it out of the history. Gives any refusal. */
export async function completeSignIn(): Promise<string | undefined> {
  const { pathname, search, hash } = location;
  const code = new URLSearchParams(hash.slice(1)).get('code');
  try {
    if (code !== null) {
      navigate(pathname + search, { replace: true });
      // On a console that takes tokens, such a link would sign its reader in as whoever wrote it.
      if ((await signInMethods()).includes('link')) await signIn({ token: code });
    } else if (pathname === CONSOLE.callback) {
      const { proof, returnTo = '/' } = JSON.parse(sessionStorage.getItem(PENDING_KEY) ?? '{}') as Partial<Pending>;
      sessionStorage.removeItem(PENDING_KEY);
      navigate(returnTo, { replace: true });
      await signIn({ callback: search }, proof);
    }
    return undefined;
  } catch (error) {
    return messageOf(error);
  }
}
