import { defaultKeymap, history, historyKeymap } from '@codemirror/commands';
import { yaml } from '@codemirror/lang-yaml';
import { HighlightStyle, syntaxHighlighting } from '@codemirror/language';
import { EditorView, highlightSpecialChars, keymap, lineNumbers, placeholder } from '@codemirror/view';
import { tags } from '@lezer/highlight';
import { useEffectEvent, useLayoutEffect, useRef, type ReactNode } from 'react';

/** Tab is left alone, so that it moves the focus as it does everywhere else. */
const EXTENSIONS = [
  lineNumbers(),
  highlightSpecialChars(),
  history(),
  keymap.of([...defaultKeymap, ...historyKeymap]),
  yaml(),
  syntaxHighlighting(
    HighlightStyle.define([
      { tag: tags.propertyName, class: 'key' },
      { tag: [tags.comment, tags.meta], class: 'muted' },
    ]),
  ),
  placeholder('Paste YAML here'),
  EditorView.lineWrapping,
  EditorView.contentAttributes.of({ 'aria-label': 'YAML', tabindex: '0' }),
];

export function Editor({ text, onChange }: { text: string; onChange: (text: string) => void }): ReactNode {
  const element = useRef<HTMLDivElement>(null);
  const view = useRef<EditorView>(null);
  /** What the editor holds. */
  const typed = useRef('');
  const onTyped = useEffectEvent((now: string) => {
    typed.current = now;
    if (now !== text) onChange(now);
  });
  useLayoutEffect(() => {
    const listener = EditorView.updateListener.of(
      ({ docChanged, state }) => docChanged && onTyped(state.doc.toString()),
    );
    const editor = new EditorView({ parent: element.current ?? undefined, extensions: [EXTENSIONS, listener] });
    view.current = editor;
    return () => editor.destroy();
  }, []);
  // Text from elsewhere, such as a file, is one more change, which Ctrl+Z takes back.
  useLayoutEffect(() => {
    const doc = view.current?.state.doc;
    if (doc && typed.current !== text) view.current?.dispatch({ changes: { from: 0, to: doc.length, insert: text } });
  }, [text]);
  return <div ref={element} className="editor" />;
}
