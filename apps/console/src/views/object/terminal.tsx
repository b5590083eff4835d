import { withQuery } from '@umbra/client/portable';
import type { KubeObject } from '@umbra/kube';
import { FitAddon } from '@xterm/addon-fit';
import { Terminal } from '@xterm/xterm';
import { useEffect, useRef, useState, type ReactNode } from 'react';
import { errorFromBody, openSocket } from '../../api/http.js';
import { clusterOf } from '../../data/bound.js';
import { visible } from '../../data/text.js';
import { Dialog } from '../../ui/dialog.js';
import { Message } from '../../ui/text.js';
import { containersOf, podPath } from './pods-of.js';

/** In Kubernetes' streaming protocol, each message's first byte is its channel. */
const CHANNEL = { input: 0, outcome: 3, size: 4 };
const SHELL = ['sh', '-c', 'export TERM=xterm-256color; command -v bash >/dev/null && exec bash; exec sh'];

/** Runs a shell in `element` until the function that it gives is called. */
function runShell(element: HTMLElement, path: string, container: string, onEnd: (why: string) => void): () => void {
  const terminal = new Terminal({
    fontSize: 13,
    fontFamily: getComputedStyle(element).fontFamily,
    theme: { background: '#101118' },
    minimumContrastRatio: 4.5,
  });
  const fit = new FitAddon();
  terminal.loadAddon(fit);
  terminal.open(element);
  const socket = openSocket(
    withQuery(`${path}/exec`, { container, command: SHELL, stdin: true, stdout: true, tty: true }),
    ['v4.channel.k8s.io'],
  );
  const send = (channel: number, text: string): void => {
    if (socket.readyState === WebSocket.OPEN)
      socket.send(new TextEncoder().encode(String.fromCharCode(channel) + text));
  };
  const resize = (): void => {
    fit.fit();
    send(CHANNEL.size, JSON.stringify({ Width: terminal.cols, Height: terminal.rows }));
  };
  let outcome = 'The shell could not be started: the cluster refused, or cannot be reached.';
  socket.binaryType = 'arraybuffer';
  socket.onopen = () => {
    outcome = 'The connection was lost.';
    resize();
    terminal.focus();
  };
  socket.onmessage = ({ data }: MessageEvent<ArrayBuffer>) => {
    const [[channel], bytes] = [new Uint8Array(data), new Uint8Array(data).subarray(1)];
    if (channel !== CHANNEL.outcome) return terminal.write(bytes);
    const status = new TextDecoder().decode(bytes);
    if (status !== '')
      outcome = status.includes('"Success"')
        ? 'The shell has ended.'
        : errorFromBody(500, status.replace('{', '{"kind":"Status",')).message;
  };
  socket.onclose = () => onEnd(outcome);
  terminal.onData((text) => send(CHANNEL.input, text));
  // The shell takes Tab and Escape, so the keyboard needs another way out.
  terminal.attachCustomKeyEventHandler(({ ctrlKey, key }) => {
    if (!ctrlKey || key !== ']') return true;
    element.closest('dialog')?.querySelector('button')?.focus();
    return false;
  });
  const observer = new ResizeObserver(resize);
  observer.observe(element);
  return () => {
    observer.disconnect();
    socket.onclose = socket.onmessage = null;
    socket.close();
    terminal.dispose();
  };
}

function Shell({ path, container }: { path: string; container: string }): ReactNode {
  const element = useRef<HTMLDivElement>(null);
  const [ending, setEnding] = useState<string>();
  useEffect(
    () => (element.current ? runShell(element.current, path, container, setEnding) : undefined),
    [path, container],
  );
  return (
    <>
      <div className="terminal-frame">
        <div ref={element} />
      </div>
      <p className="muted small" role="status">
        <Message text={ending ?? 'You are in the cluster as yourself. Ctrl+] leaves the terminal.'} />
      </p>
    </>
  );
}

export default function TerminalDialog({ pod, onClose }: { pod: KubeObject; onClose: () => void }): ReactNode {
  const containers = containersOf(pod);
  const [container, setContainer] = useState(containers[0] ?? '');
  return (
    <Dialog title={visible(`${pod.metadata.name} in ${clusterOf(pod)}`)} className="large" onClose={onClose}>
      <div className="dialog-body">
        {containers.length > 1 && (
          <select aria-label="Container" value={container} onChange={({ target }) => setContainer(target.value)}>
            {containers.map((name) => (
              <option key={name}>{name}</option>
            ))}
          </select>
        )}
        <Shell key={container} path={podPath(pod)} container={container} />
      </div>
    </Dialog>
  );
}
