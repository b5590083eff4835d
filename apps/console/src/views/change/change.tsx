import { messageOf } from '@umbra/kube';
import { decodeText } from '@umbra/overview';
import { Upload } from 'lucide-react';
import { useRef, useState, type ReactNode } from 'react';
import { useParam, useParams, setParams } from '../../data/params.js';
import { planOf } from '../../data/plan.js';
import { useAccess, type Access } from '../../data/rights.js';
import { useConnection } from '../../data/watch.js';
import { Button } from '../../ui/controls.js';
import { Card, Failure, Loaded, Page } from '../../ui/layout.js';
import { Arrival } from './arrival.js';
import { Edit } from './edit.js';
import { Editor } from './editor.js';
import { Review, type Planned } from './review.js';
import { useDraft } from './use-draft.js';
import { applyAll, objectsIn } from './writing.js';

const MAX_UPLOAD_MIB = 3;

const EXAMPLE = `# Any Kubernetes object is a template.
apiVersion: v1
kind: ConfigMap
metadata:
  name: hello
data:
  greeting: Hello from the hub
---
# A Subscription sends templates to clusters.
apiVersion: apps.clusternet.io/v1alpha1
kind: Subscription
metadata:
  name: hello
spec:
  subscribers:
    # Every cluster. For some, use matchLabels.
    - clusterAffinity: {}
  feeds:
    - { apiVersion: v1, kind: ConfigMap, name: hello }
`;

async function textOf(files: File[]): Promise<string> {
  if (files.reduce((sum, { size }) => sum + size, 0) > MAX_UPLOAD_MIB * 2 ** 20)
    throw new Error(`The files are over ${MAX_UPLOAD_MIB} MiB.`);
  const read = async (file: File): Promise<string> => {
    try {
      return decodeText(new Uint8Array(await file.arrayBuffer()))
        .replace(/\r\n?/g, '\n')
        .trimEnd();
    } catch (cause) {
      throw new Error(`${file.name}: ${messageOf(cause)}`, { cause });
    }
  };
  return `${(await Promise.all(files.map(read))).join('\n---\n')}\n`;
}

function NewChange({ access }: { access: Access }): ReactNode {
  const { hub } = useConnection();
  const isExample = useParam('example') !== undefined;
  const [draft, setDraft, dropDraft] = useDraft(isExample ? 'example' : 'new');
  const text = draft?.text ?? (isExample ? EXAMPLE : '');
  const usual = Object.keys(access.rules).find(Boolean) ?? hub.namespace;
  const given = useParam('namespace') ?? '';
  const namespace = given.trim() || usual;
  const [trouble, setTrouble] = useState<unknown>();
  const picker = useRef<HTMLInputElement>(null);
  const type = (typed: string): void => {
    setDraft({ text: typed });
    setTrouble(undefined);
  };
  // What is there already stays, above the files.
  const upload = (input: HTMLInputElement): void => {
    textOf([...(input.files ?? [])]).then(
      (read) => type(text.trim() ? `${text.trimEnd()}\n---\n${read}` : read),
      setTrouble,
    );
    input.value = '';
  };
  const plan = async (): Promise<Planned> => {
    const objects = await objectsIn(hub, text, namespace);
    return { objects, plan: await planOf(hub, objects) };
  };
  const tools = (
    <>
      <label className="choice">
        Default namespace
        <input
          size={10}
          value={given}
          placeholder={usual}
          spellCheck={false}
          onChange={({ target }) => setParams({ namespace: target.value || undefined }, 'replace')}
        />
      </label>
      <input
        ref={picker}
        type="file"
        multiple
        hidden
        accept=".yaml,.yml,.json"
        onChange={({ target }) => upload(target)}
      />
      <Button onClick={() => picker.current?.click()}>
        <Upload aria-hidden />
        Upload
      </Button>
    </>
  );
  return (
    <Page title="Change" about="Paste or upload manifests, see what they would do in each cluster, and apply them.">
      <div className="columns">
        <Card title="YAML" aside={tools}>
          {trouble !== undefined && <Failure error={trouble} />}
          <Editor text={text} onChange={type} />
        </Card>
        <Review
          subject={`${namespace} ${text}`}
          obstacle={text.trim() ? undefined : 'There is nothing to plan yet.'}
          plan={plan}
          store={(objects) => applyAll(hub, objects).then(dropDraft)}
        />
      </div>
    </Page>
  );
}

export default function ChangePage(): ReactNode {
  const [applied, edited, example] = [useParams('applied'), useParam('edit'), useParam('example')];
  const access = useAccess();
  if (applied.length > 0) return <Arrival keys={applied} />;
  return (
    <Loaded query={access}>
      {(known) => (edited ? <Edit key={edited} objectKey={edited} /> : <NewChange key={example} access={known} />)}
    </Loaded>
  );
}
