import { toYaml, type KubeObject } from '@umbra/kube';
import { yamlDiff } from '@umbra/overview';
import { Eye, EyeOff } from 'lucide-react';
import { useMemo, useState, type ReactNode } from 'react';
import { holdsSecrets, withoutSecrets } from '../data/secrets.js';
import { visible } from '../data/text.js';
import { Button } from './controls.js';
import { usePaged } from './layout.js';

const KEY = /^(\s*(?:- )*)([\w./-]+:)( .*|)$/;
const MARKS: Record<string, string> = { '+': 'added', '-': 'removed' };

function highlighted(line: string): ReactNode {
  const [, indent, key, rest] = KEY.exec(line) ?? [];
  if (key === undefined) return line;
  return (
    <>
      {indent}
      <span className="key">{key}</span>
      {rest}
    </>
  );
}

function Lines({ lines, isDiff }: { lines: string[]; isDiff?: boolean }): ReactNode {
  const [shown, more] = usePaged(lines, 400);
  return (
    <div>
      <pre className="code">
        {shown.map((line, at) => (
          <span key={at} className={`line ${(isDiff && MARKS[line.charAt(0)]) || ''}`}>
            {isDiff ? visible(line) : highlighted(visible(line))}
            {'\n'}
          </span>
        ))}
      </pre>
      {more}
    </div>
  );
}

/** An object as YAML. A Secret's values are not in the page until they are asked for. */
export function Yaml({ object }: { object: KubeObject }): ReactNode {
  const [shownFor, setShownFor] = useState<string>();
  const isShown = shownFor !== undefined && shownFor === object.metadata.uid;
  const lines = useMemo(() => {
    const { apiVersion, kind, metadata, status, ...rest } = isShown ? object : withoutSecrets(object);
    return toYaml({ apiVersion, kind, metadata, ...rest, status })
      .trimEnd()
      .split('\n');
  }, [object, isShown]);
  return (
    <>
      {holdsSecrets(object) && object.metadata.uid && (
        <p>
          <Button onClick={() => setShownFor(isShown ? undefined : object.metadata.uid)}>
            {isShown ? <EyeOff aria-hidden /> : <Eye aria-hidden />}
            {isShown ? 'Hide values' : 'Show values'}
          </Button>
        </p>
      )}
      <Lines lines={lines} />
    </>
  );
}

/** For what the hub compares, in which it has masked a Secret's values. */
export function Diff({ before, after }: { before: object | undefined; after: object | undefined }): ReactNode {
  const lines = useMemo(() => yamlDiff(before, after), [before, after]);
  return lines.length > 0 && <Lines lines={lines} isDiff />;
}
