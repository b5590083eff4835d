import { spawnSync } from 'node:child_process';
import { expect, it } from 'vitest';
import { hasEnded, newHolderName } from './holder.js';

const own = newHolderName();
const [host, space] = own.split(' ');
const { pid: endedPid } = spawnSync(process.execPath, ['--version']);

it('knows that a holder has ended only if it can look its process up, and finds none or itself', () => {
  expect(hasEnded(`${host} ${space} ${endedPid} x`, own)).toBe(true);
  expect(hasEnded(`${host} ${space} ${process.pid} x`, own)).toBe(true);
  for (const holder of [own, `${host} ${space} ${process.ppid} x`, `${host} elsewhere ${endedPid} x`, 'someone', ''])
    expect(hasEnded(holder, own), holder).toBe(false);
});
