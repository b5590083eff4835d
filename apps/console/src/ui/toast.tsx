import { CircleCheck } from 'lucide-react';
import { useEffect, useSyncExternalStore, type ReactNode } from 'react';
import { Observable } from '../api/observable.js';
import { Sentence } from './text.js';

const SHOWN_MS = 8000;
const latest = new Observable<{ text: string } | undefined>(undefined);

/** Says what has been done. */
export const announce = (text: string): void => latest.set({ text });

export function Toast(): ReactNode {
  const toast = useSyncExternalStore(latest.subscribe, latest.get);
  useEffect(() => {
    const timer = setTimeout(() => latest.set(undefined), SHOWN_MS);
    return () => clearTimeout(timer);
  }, [toast]);
  return (
    <div role="status" aria-label="Last action">
      {toast && (
        <p className="toast">
          <CircleCheck aria-hidden />
          <span>
            <Sentence text={toast.text} />
          </span>
        </p>
      )}
    </div>
  );
}
