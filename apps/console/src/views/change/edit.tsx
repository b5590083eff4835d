import { describeKey, keyOf, parseKey, type ObjectKey } from '@umbra/api';
import { parseYaml, type KubeObject } from '@umbra/kube';
import { useState, type ReactNode } from 'react';
import { Link } from 'wouter';
import { useKinds } from '../../data/kinds.js';
import { planOf } from '../../data/plan.js';
import { holdsSecrets, withoutSecrets } from '../../data/secrets.js';
import { refOf } from '../../data/template.js';
import { useConnection, useLive } from '../../data/watch.js';
import { objectUrl } from '../../routes.js';
import { WRITER } from '../../ui/action.js';
import { Button } from '../../ui/controls.js';
import { Absent, Card, Failure, Note, Page } from '../../ui/layout.js';
import { Diff } from '../../ui/yaml.js';
import { Editor } from './editor.js';
import { merged } from './merge.js';
import { Review, type Planned } from './review.js';
import { useDraft } from './use-draft.js';
import { editableText, objectsIn } from './writing.js';

const CHANGED = 'Somebody changed it while you were editing, so nothing was stored. Your text is as you left it.';

type ConflictProps = { base: string; theirs: string; mine: string; onResolve: (text: string) => void };

function Conflict({ base, theirs, mine, onResolve }: ConflictProps): ReactNode {
  const both = merged(base, theirs, mine);
  const [before, after] = [base, theirs].map((text) => withoutSecrets(parseYaml(text) as KubeObject));
  return (
    <Card title="Their change">
      <Failure error={CHANGED} />
      <Diff before={before} after={after} />
      <div className="row">
        <Button
          look="primary"
          denial={both === undefined ? 'You both changed the same lines.' : undefined}
          onClick={() => onResolve(both ?? mine)}
        >
          Keep both changes
        </Button>
        <Button onClick={() => onResolve(mine)}>Keep only mine</Button>
      </div>
    </Card>
  );
}

/** `object` is as it is now, or was before it was deleted. */
function EditOf({ object }: { object: KubeObject }): ReactNode {
  const { hub } = useConnection();
  const [key, now] = [keyOf(object), editableText(object)];
  const [draft, setDraft, dropDraft] = useDraft(key);
  // Until something is typed, the editor follows the object.
  const { text, base = now } = draft ?? { text: now };
  const [isRevealed, setIsRevealed] = useState(false);
  if (holdsSecrets(object) && !isRevealed)
    return (
      <Note>
        <div className="row">
          <span className="grow">The editor shows this Secret's values.</span>
          <Button onClick={() => setIsRevealed(true)}>Show values and edit</Button>
        </div>
      </Note>
    );
  const plan = async (): Promise<Planned> => {
    const objects = await objectsIn(hub, text, object.metadata.namespace ?? '');
    if (objects.map(keyOf).join() !== key) throw new Error(`The YAML must hold ${describeKey(key)} and nothing else.`);
    return { objects, plan: await planOf(hub, objects, true) };
  };
  // The text is an edit of `object`, so the hub refuses it if anybody has changed that since.
  const store = async ([edited = object]: KubeObject[]): Promise<void> => {
    const { uid, resourceVersion } = object.metadata;
    await hub.update(
      { ...edited, metadata: { ...edited.metadata, uid, resourceVersion } },
      { ...WRITER, fieldValidation: 'Strict' },
    );
    dropDraft();
  };
  return (
    <div className="columns">
      <Card
        title="YAML"
        aside={
          <Button denial={draft ? undefined : ''} onClick={dropDraft}>
            Discard my changes
          </Button>
        }
      >
        <Editor text={text} onChange={(typed) => setDraft({ text: typed, base })} />
      </Card>
      {base === now ? (
        <Review
          subject={base + text}
          obstacle={text === base ? 'Nothing has been changed.' : undefined}
          plan={plan}
          store={store}
        />
      ) : (
        <Conflict
          base={base}
          theirs={now}
          mine={text}
          onResolve={(resolved) => setDraft({ text: resolved, base: now })}
        />
      )}
    </div>
  );
}

export function Edit({ objectKey }: { objectKey: ObjectKey }): ReactNode {
  const { groupKind, kind, namespace, name } = parseKey(objectKey);
  const kinds = useKinds().data;
  const served = kinds?.get(groupKind);
  const live = useLive(served && refOf(objectKey, served.apiVersion));
  const [last, setLast] = useState(live.object);
  if (live.object && live.object !== last) setLast(live.object);
  const title = (namespace && `${namespace}/`) + name;
  if (!last) return <Absent kind={kind} title={title} live={served ? live : { ...live, isLoading: !kinds }} />;
  return (
    <Page
      kind={`Edit ${kind}`}
      title={title}
      actions={
        <Link href={objectUrl(objectKey)} className="button">
          Close the editor
        </Link>
      }
    >
      {!live.object && (
        <Failure error={live.refusal ?? 'It has been deleted. Your text is still here, to copy into a new change.'} />
      )}
      <EditOf object={last} />
    </Page>
  );
}
