import {
  CircleCheck,
  CircleDashed,
  CircleMinus,
  CirclePause,
  CloudOff,
  TriangleAlert,
  type LucideIcon,
} from 'lucide-react';
import type { ReactNode } from 'react';
import { describeTally, TONES, type Standing, type Tally, type Tone } from '../data/standing.js';

const ICONS: Record<Tone, LucideIcon> = {
  failing: TriangleAlert,
  offline: CloudOff,
  busy: CircleDashed,
  waiting: CirclePause,
  healthy: CircleCheck,
  idle: CircleMinus,
};

export function ToneIcon({ tone }: { tone: Tone }): ReactNode {
  const Icon = ICONS[tone];
  return <Icon className={`tone-icon ${tone}`} aria-hidden />;
}

export function Health({ tone, label }: Pick<Standing, 'tone' | 'label'>): ReactNode {
  return (
    <span className={`health ${tone}`}>
      <ToneIcon tone={tone} />
      {label}
    </span>
  );
}

/** It goes beside the same counts in words. */
export function TallyBar({ tally }: { tally: Tally }): ReactNode {
  return (
    <span className="bar" role="img" aria-label={describeTally(tally) || 'none'}>
      {TONES.toReversed().map((tone) =>
        tally[tone] ? <span key={tone} className={tone} style={{ flexGrow: tally[tone] }} /> : null,
      )}
    </span>
  );
}
