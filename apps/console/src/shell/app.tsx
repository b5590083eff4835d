import { QueryClientProvider, type QueryClient } from '@tanstack/react-query';
import { hasCode, messageOf } from '@umbra/kube';
import { sleep } from '@umbra/runtime';
import { useCallback, useEffect, useState, type ReactNode } from 'react';
import { Connection } from '../api/connection.js';
import { currentProof, PROOF_KEY } from '../api/http.js';
import { completeSignIn, readSession, signOut } from '../api/session.js';
import { createQueryClient } from '../data/read.js';
import { ConnectionContext } from '../data/watch.js';
import { Loading, Note } from '../ui/layout.js';
import { Message } from '../ui/text.js';
import { forgetDrafts } from '../views/change/drafts.js';
import { Frame } from './frame.js';
import { SignInPage, Welcome } from './sign-in.js';

type Phase =
  | { is: 'starting'; trouble?: string }
  | { is: 'out'; reason?: string }
  | { is: 'in'; connection: Connection; queries: QueryClient };

const RETRY_MS = 2000;

/** Runs one session until `signal` aborts. When it ends, all that it has read goes with it. */
async function runSession(
  arrival: Promise<string | undefined>,
  enter: (phase: Phase) => void,
  signal: AbortSignal,
): Promise<void> {
  const refusal = await arrival;
  if (currentProof() === '') return enter({ is: 'out', reason: refusal });
  for (; !signal.aborted; await sleep(RETRY_MS, signal)) {
    try {
      const info = await readSession();
      if (signal.aborted) return;
      const connection: Connection = new Connection(info, (reason) => {
        connection.close();
        enter({ is: 'out', reason: `Your session has ended: ${reason}` });
      });
      signal.addEventListener('abort', () => connection.close());
      return enter({ is: 'in', connection, queries: createQueryClient() });
    } catch (error) {
      if (hasCode(error, 401)) return enter({ is: 'out', reason: refusal });
      enter({ is: 'starting', trouble: messageOf(error) });
    }
  }
}

/** `arrival` ends once any sign-in that the URL brought is over. */
export function App({ arrival: first }: { arrival: Promise<string | undefined> }): ReactNode {
  const [arrival, setArrival] = useState(first);
  const [phase, setPhase] = useState<Phase>({ is: 'starting' });
  const restart = useCallback(() => {
    setPhase({ is: 'starting' });
    setArrival(completeSignIn());
  }, []);

  useEffect(() => {
    const stop = new AbortController();
    const { signal } = stop;
    void runSession(arrival, (next) => signal.aborted || setPhase(next), signal);
    // Another tab has signed in or out, or a new link was pasted into this one.
    addEventListener('storage', ({ key }) => (key ?? PROOF_KEY) === PROOF_KEY && restart(), { signal });
    addEventListener('hashchange', () => location.hash.startsWith('#code=') && restart(), { signal });
    return () => stop.abort();
  }, [arrival, restart]);

  if (phase.is === 'out') return <SignInPage reason={phase.reason} onSignedIn={restart} />;
  if (phase.is === 'starting')
    return phase.trouble ? (
      <Welcome title="Waiting for the hub">
        <Note>
          <Message text={phase.trouble} />
        </Note>
      </Welcome>
    ) : (
      <Loading />
    );
  const leave = (): void => {
    phase.connection.close();
    forgetDrafts();
    void signOut().then(restart);
  };
  return (
    <ConnectionContext value={phase.connection}>
      <QueryClientProvider client={phase.queries}>
        <Frame onSignOut={leave} />
      </QueryClientProvider>
    </ConnectionContext>
  );
}
