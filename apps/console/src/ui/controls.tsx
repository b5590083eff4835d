import { Check, Copy } from 'lucide-react';
import { useId, useState, type ReactNode } from 'react';
import { setParams, useParam } from '../data/params.js';

export type ButtonProps = {
  /** Why it cannot be used. It stays in the tab order, so that the reason can be read by keyboard too. */
  denial?: string;
  look?: 'primary' | 'danger';
  onClick(): void;
  children: ReactNode;
};

export function Button(props: ButtonProps): ReactNode {
  const { denial, look, children } = props;
  const id = useId();
  return (
    <span className="hinted">
      <button
        type="button"
        className={look}
        aria-disabled={denial !== undefined || undefined}
        aria-describedby={denial && id}
        onClick={() => denial === undefined && props.onClick()}
      >
        {children}
      </button>
      {denial && (
        <span id={id} role="tooltip">
          {denial}
        </span>
      )}
    </span>
  );
}

/** A filter that is kept in the URL. */
export function Filter({
  param,
  label,
  placeholder,
}: {
  param: string;
  label: string;
  placeholder?: string;
}): ReactNode {
  return (
    <input
      type="search"
      aria-label={label}
      placeholder={placeholder ?? label}
      spellCheck={false}
      value={useParam(param) ?? ''}
      onChange={({ target }) => setParams({ [param]: target.value || undefined }, 'replace')}
    />
  );
}

type ChoiceProps = { param: string; label: string; value: string; options: [value: string, text: string][] };

/** A choice that is kept in the URL. */
export function Choice({ param, label, value, options }: ChoiceProps): ReactNode {
  const id = useId();
  return (
    <span className="choice">
      <label htmlFor={id}>{label}</label>
      <select id={id} value={value} onChange={({ target }) => setParams({ [param]: target.value })}>
        {options.map(([each, text]) => (
          <option key={each} value={each}>
            {text}
          </option>
        ))}
      </select>
    </span>
  );
}

export function Command({ label, text }: { label: string; text: string }): ReactNode {
  const [isCopied, setIsCopied] = useState(false);
  const copy = (): void => void navigator.clipboard.writeText(text).then(() => setIsCopied(true));
  return (
    <figure className="command">
      <figcaption>
        {label}
        <button type="button" onClick={copy} onBlur={() => setIsCopied(false)}>
          {isCopied ? <Check aria-hidden /> : <Copy aria-hidden />}
          {isCopied ? 'Copied' : 'Copy'}
        </button>
      </figcaption>
      <pre>{text}</pre>
    </figure>
  );
}

type FieldProps = { label: string; value: string; placeholder?: string; onChange: (value: string) => void };

export function Field({ label, value, placeholder, onChange }: FieldProps): ReactNode {
  return (
    <label className="field">
      {label}
      <input
        value={value}
        placeholder={placeholder}
        spellCheck={false}
        autoCapitalize="none"
        autoComplete="off"
        onChange={({ target }) => onChange(target.value)}
      />
    </label>
  );
}

export function ClusterChoice({ value, names }: { value: string; names: string[] }): ReactNode {
  return (
    <Choice
      param="cluster"
      label="Cluster"
      value={value}
      options={[...new Set([...names, value])].map((name) => [name, name])}
    />
  );
}
