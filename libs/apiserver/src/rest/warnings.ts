import type { FastifyReply } from 'fastify';

/** Clients bound the size of all headers together, Node's at 16 KiB. */
const MAX_TOTAL_CHARS = 8 * 1024;
const MAX_CHARS = 1024;

/** Adds each distinct text as a `Warning` header, until they would crowd the reply. */
export function warner(reply: FastifyReply): (text: string) => void {
  const sent: string[] = [];
  let chars = 0;
  return (text) => {
    const header = `299 - ${JSON.stringify(text.slice(0, MAX_CHARS).replace(/[^ -~]/g, '?'))}`;
    if (reply.sent || sent.includes(header) || (chars += header.length) > MAX_TOTAL_CHARS) return;
    sent.push(header);
    reply.header('warning', [...sent]);
  };
}
