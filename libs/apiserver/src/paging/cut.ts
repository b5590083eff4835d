/** A fixed, well-mixed number for each value of a byte. */
const GEAR = Int32Array.from({ length: 256 }, (_, byte) => {
  const mixed = Math.imul((byte + 1) ^ ((byte + 1) << 13), 0x9e3779b1);
  return Math.imul(mixed ^ (mixed >>> 15), 0x85ebca6b);
});
/** The rolling hash has 32 bits and moves one place for each byte, so it forgets all but this many. */
const WINDOW_BYTES = 32;

const isInsideCharacter = (byte = 0): boolean => (byte & 0xc0) === 0x80;

function endOfPage(text: Buffer, start: number, pageBytes: number): number {
  const earliest = start + pageBytes / 2;
  const latest = Math.min(text.length, start + 4 * pageBytes);
  const odds = 2 ** 32 / (pageBytes / 2);
  let end = Math.max(start, earliest - WINDOW_BYTES);
  for (let hash = 0; end < latest && (end < earliest || hash >>> 0 >= odds); end++)
    hash = ((hash << 1) + (GEAR[text[end] ?? 0] ?? 0)) | 0;
  while (isInsideCharacter(text[end])) end++;
  return Math.min(end, text.length);
}

/**
 * Cuts UTF-8 text into pages of about `pageBytes`, an even number, and of little over four times that at most. A page
 * ends where the bytes just before hash to a rare value, and not at a fixed offset. So after an insertion the same cuts
 * are found again, and only the page around it differs.
 */
export function cutIntoPages(text: Buffer, pageBytes: number): Buffer[] {
  const pages: Buffer[] = [];
  for (let start = 0; start < text.length;) {
    const end = endOfPage(text, start, pageBytes);
    pages.push(text.subarray(start, end));
    start = end;
  }
  return pages;
}
