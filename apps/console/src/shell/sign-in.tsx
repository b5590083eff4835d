import type { SignInMethod } from '@umbra/api';
import { messageOf } from '@umbra/kube';
import { useEffect, useState, type ReactNode } from 'react';
import { goToProvider, signIn, signInMethods } from '../api/session.js';
import { capitalized } from '../data/text.js';
import { Failure } from '../ui/layout.js';

export function Logo(): ReactNode {
  return (
    <svg className="logo" viewBox="0 0 24 24" aria-hidden>
      <circle cx="12" cy="12" r="11" fill="#6d6af0" />
      <circle cx="14.5" cy="10" r="7" fill="#14151c" />
    </svg>
  );
}

export function Welcome({ title, children }: { title: string; children: ReactNode }): ReactNode {
  useEffect(() => {
    document.title = title;
  }, [title]);
  return (
    <main className="welcome">
      <div className="card">
        <Logo />
        <h1>{title}</h1>
        {children}
      </div>
    </main>
  );
}

export function SignInPage({ reason, onSignedIn }: { reason: string | undefined; onSignedIn: () => void }): ReactNode {
  const [methods, setMethods] = useState<SignInMethod[]>([]);
  const [refusal, setRefusal] = useState(reason);
  const refuse = (error: unknown): void => setRefusal(messageOf(error));
  useEffect(() => void signInMethods().then(setMethods, refuse), []);
  const submit = (form: HTMLFormElement): void => {
    const { value: token } = form.elements.namedItem('token') as HTMLInputElement;
    // The token is to stay nowhere that script can read.
    form.reset();
    signIn({ token }).then(onSignedIn, refuse);
  };
  const hasProvider = methods.includes('oidc');
  return (
    <Welcome title="Sign in to Umbra">
      {refusal && <Failure error={capitalized(refusal)} />}
      {methods.includes('link') && (
        <p className="muted">
          Open the link that <code>kubectl umbra console</code> printed. Each works once: press Enter in its terminal
          for another.
        </p>
      )}
      {hasProvider && (
        <button type="button" className="primary" onClick={() => void goToProvider().catch(refuse)}>
          Sign in with your identity provider
        </button>
      )}
      {methods.includes('token') && (
        <form
          className="stack"
          onSubmit={(event) => {
            event.preventDefault();
            submit(event.currentTarget);
          }}
        >
          <label className="field">
            {hasProvider ? 'Or use a hub token' : 'Hub token'}
            <input name="token" type="password" autoComplete="off" required />
          </label>
          <button className={hasProvider ? undefined : 'primary'}>Sign in</button>
          <p className="muted small">
            An administrator makes one with <code>kubectl umbra token create --user NAME</code>.
          </p>
        </form>
      )}
    </Welcome>
  );
}
