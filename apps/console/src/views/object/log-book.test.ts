import { afterEach, beforeEach, expect, it, vi } from 'vitest';
import { LogBook, MAX_LINES } from './log-book.js';

const source = (id, isRunning = false) => ({ id, label: id, path: `/${id}`, container: 'main', isRunning });
const at = (second, text) => `2026-01-01T00:00:0${second}.000000000Z ${text}`;
const textsOf = (book) => book.lines.get().map(({ text }) => text);

beforeEach(() => void vi.useFakeTimers());
afterEach(() => void vi.useRealTimers());

it('merges logs by time, without their colours', async () => {
  const book = new LogBook(async function* (path) {
    yield path.startsWith('/a') ? [at(1, 'one'), at(3, '\u001b[31mthree\u001b[0m')] : [at(2, 'two')];
  });
  book.follow([source('a'), source('b')]);
  await vi.advanceTimersByTimeAsync(1000);
  expect(textsOf(book)).toEqual(['one', 'two', 'three']);
});

it('says when a log breaks, and goes on without repeating a line', async () => {
  const book = new LogBook(async function* (path) {
    if (path.includes('sinceTime')) return yield [at(1, 'one'), at(2, 'two')];
    yield [at(1, 'one')];
    throw new Error('the connection was lost');
  });
  book.follow([source('a')]);
  await vi.advanceTimersByTimeAsync(5000);
  expect(textsOf(book)).toEqual(['one', 'the connection was lost', 'two']);
});

it('keeps only the last lines', async () => {
  const book = new LogBook(async function* () {
    yield Array.from({ length: 5 * MAX_LINES }, (_, index) => at(1, index));
  });
  book.follow([source('a')]);
  await vi.advanceTimersByTimeAsync(1000);
  expect([textsOf(book).length, textsOf(book).at(-1)]).toEqual([MAX_LINES, String(5 * MAX_LINES - 1)]);
});
