import { randomBytes } from 'node:crypto';
import {
  ABSENT,
  HistoryCompacted,
  listAll,
  MAX_VALUE_BYTES,
  RevisionConflict,
  StoreUnavailable,
  ValueTooLarge,
} from '@umbra/store';
import { describe, expect, it } from 'vitest';
import { checkAgainstModel } from './model.js';
import { open, record, replicasOf, type Backend } from './rig.js';

/** Text that does not compress to much less than its size. */
export const noise = (bytes: number): string => randomBytes(bytes).toString('base64').slice(0, bytes);

/** What every driver must do. */
export function describeConformance(backend: Backend): void {
  describe('the store contract', () => {
    it('creates, updates and deletes a key only from the expected revision', async () => {
      const store = await open(await backend.create());
      const created = await store.put('a', 'one', ABSENT);
      await expect(store.put('a', 'again', ABSENT)).rejects.toThrow(RevisionConflict);
      const updated = await store.put('a', 'two', created);
      await expect(store.put('a', 'stale', created)).rejects.toThrow(RevisionConflict);
      await expect(store.delete('a', created)).rejects.toThrow(RevisionConflict);
      expect(await store.get('a')).toEqual({ key: 'a', value: 'two', revision: updated });

      expect(await store.delete('a', updated)).toBeGreaterThan(updated);
      expect(await store.get('a')).toBeUndefined();
      await expect(store.put('a', 'late', updated)).rejects.toThrow(RevisionConflict);
      await expect(store.delete('a', ABSENT)).rejects.toThrow(RevisionConflict);
      await expect(store.put('a', 'odd', 1.5)).rejects.toThrow(RevisionConflict);
    });

    it('takes prefixes literally, and keeps any text as it was given', async () => {
      const store = await open(await backend.create());
      const keys = ['a/', 'a/%', 'a/_', 'a/\u{10ffff}', 'a0', 'A/x', 'b\'"\\{,}', 'NULL'];
      const valueOf = (key: string): string => (key === 'a/' ? '' : `\0${key}\n🜃`);
      await Promise.all(keys.map((key) => store.put(key, valueOf(key), ABSENT)));
      for (const prefix of ['', 'a/', 'a/%', 'a/_', 'b', 'z']) {
        const { entries } = await listAll(store, prefix);
        const expected = keys.filter((key) => key.startsWith(prefix)).sort();
        expect(entries.map(({ key, value }) => [key, value])).toEqual(expected.map((key) => [key, valueOf(key)]));
      }
      await expect(store.put('nul\0', '', ABSENT)).rejects.toThrow('a key has no NUL');
    });

    it('holds a value of the largest size, and refuses one byte more', async () => {
      const [writer, reader] = await replicasOf(await backend.create());
      const seen = record(reader, await reader.revision());
      const value = noise(MAX_VALUE_BYTES);
      await seen.reaches(await writer.put('large', value, ABSENT));
      expect(seen.changes[0]?.value === value && (await reader.get('large'))?.value === value).toBe(true);
      await expect(writer.put('larger', `${value.slice(1)}é`, ABSENT)).rejects.toThrow(ValueTooLarge);
    });

    it('lets one of many racing creates win', async () => {
      const [first, second] = await replicasOf(await backend.create());
      const attempts = Array.from({ length: 20 }, (_, index) =>
        (index % 2 ? first : second).put('lock', `${index}`, ABSENT),
      );
      const outcomes = await Promise.allSettled(attempts);
      expect(outcomes.filter(({ status }) => status === 'fulfilled')).toHaveLength(1);
      expect((await first.get('lock'))?.value).toBe(String(outcomes.findIndex(({ status }) => status === 'fulfilled')));
    });

    it('shows each replica the writes that another has acknowledged', async () => {
      const [first, second] = await replicasOf(await backend.create());
      const created = await first.put('a', 'one', ABSENT);
      const updated = await second.put('a', 'two', created);
      expect(await first.revision()).toBe(updated);
      await second.delete('a', updated);
      expect(await first.get('a')).toBeUndefined();
    });

    it('replays changes to a watch that starts late, and ends it on abort', async () => {
      const store = await open(await backend.create());
      const created = await store.put('a', 'one', ABSENT);
      const updated = await store.put('a', 'two', created);
      const deleted = await store.delete('a', updated);
      const seen = record(store, created);
      await seen.reaches(deleted);
      await seen.stop();
      expect(seen.changes).toStrictEqual([
        { key: 'a', value: 'two', revision: updated },
        { key: 'a', value: undefined, revision: deleted },
      ]);
    });

    it('keeps its entries and its revision when it is opened again', async () => {
      const url = await backend.create();
      const before = await open(url);
      await before.put('kept', 'value', ABSENT);
      await before.delete('gone', await before.put('gone', 'value', ABSENT));
      const listed = await listAll(before);
      await before.close();
      await expect(before.put('late', 'value', ABSENT)).rejects.toThrow(StoreUnavailable);

      const after = await open(url);
      expect(await listAll(after)).toEqual(listed);
      const seen = record(after, listed.revision);
      await seen.reaches(await after.put('gone', 'back', ABSENT));
      expect(seen.changes.map(({ value }) => value)).toEqual(['back']);
    });

    it('stops growing under steady edits, and tells a watch that its history is gone', async () => {
      const url = await backend.create();
      const store = await open(url);
      const start = await store.put('untouched', 'value', ABSENT);
      const value = noise(MAX_VALUE_BYTES / 2);
      let revision = ABSENT;
      for (let edit = 0; edit < 50; edit++) revision = await store.put('busy', value, revision);
      await expect.poll(() => backend.storedBytes(url)).toBeLessThan(36 * value.length);
      await expect(record(store, start).reaches(revision)).rejects.toThrow(HistoryCompacted);

      await store.close();
      const { entries } = await listAll(await open(url));
      expect(entries.map((entry) => [entry.key, entry.revision])).toEqual([
        ['busy', revision],
        ['untouched', start],
      ]);
    });

    it.each([1, 2])('agrees with a model under concurrent writes, reads and watches (seed %i)', async (seed) => {
      const { committed, conflicts } = await checkAgainstModel(await replicasOf(await backend.create()), {
        seed,
        steps: 40,
      });
      expect(Math.min(committed, conflicts)).toBeGreaterThan(10);
    });
  });
}
