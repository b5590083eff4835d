import { randomUUID } from 'node:crypto';
import { readFileSync, readlinkSync } from 'node:fs';
import { hostname } from 'node:os';
import { digestOf } from '@umbra/api';

/** Names the set of processes whose IDs this one can look up. Off Linux it is unique, so that it matches no other. */
function processSpace(): string {
  try {
    return digestOf(readFileSync('/proc/sys/kernel/random/boot_id', 'utf8') + readlinkSync('/proc/self/ns/pid'));
  } catch {
    return randomUUID();
  }
}

/** A name for this process in a Lease: its host, the space of its ID, that ID, and a part that is never used twice. */
export function newHolderName(): string {
  return [hostname(), processSpace(), process.pid, randomUUID().slice(0, 8)].join(' ');
}

/** Whether the process of another holder is known to have ended, which spares a restarted agent the wait. */
export function hasEnded(holder: string, own: string): boolean {
  const [[host, space, pid], [ownHost, ownSpace, ownPid]] = [holder.split(' '), own.split(' ')];
  if (host !== ownHost || space !== ownSpace || !/^[1-9]\d*$/.test(pid ?? '')) return false;
  if (pid === ownPid) return holder !== own;
  try {
    // Signal 0 is not delivered. It only asks whether there is such a process.
    process.kill(Number(pid), 0);
    return false;
  } catch (error) {
    return (error as NodeJS.ErrnoException).code === 'ESRCH';
  }
}
