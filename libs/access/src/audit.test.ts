import { mkdtempSync, readFileSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { parseRequestInfo } from '@umbra/kube';
import { expect, it, onTestFinished } from 'vitest';
import { AuditLog } from './audit.js';

it('keeps a flood of refusals small, loses no other event, and says how many it left out', () => {
  const folder = mkdtempSync(join(tmpdir(), 'umbra-audit-'));
  onTestFinished(() => rmSync(folder, { recursive: true }));
  const log = new AuditLog(join(folder, 'log'), expect.unreachable);
  const long = 'x'.repeat(15_000);
  const record = (name, user, allowed, code) => {
    const url = `/api/v1/namespaces/shop/secrets/${name}`;
    const info = parseRequestInfo('DELETE', url, new URLSearchParams());
    log.record(
      {
        receivedAt: 0,
        url,
        info,
        user: user && { name: user, groups: [] },
        sourceIp: '127.0.0.1',
        userAgent: long,
        allowed,
      },
      'ResponseComplete',
      code,
    );
  };
  for (const user of [undefined, 'noisy']) for (let count = 0; count < 3000; count++) record(long, user, false, 403);
  record('one', 'quiet', false, 403);
  record('two', 'noisy', true, 200);
  log.flush();

  const lines = readFileSync(join(folder, 'log'), 'utf8').trim().split('\n');
  const last = lines.slice(-2).map((line) => JSON.parse(line));
  expect([lines.length, lines.every(({ length }) => length < 3000)]).toEqual([2002, true]);
  expect(last.map(({ objectRef, annotations }) => [objectRef.name, annotations['umbra.dev/refusals-skipped']])).toEqual(
    [
      ['one', undefined],
      ['two', '2000'],
    ],
  );
});
