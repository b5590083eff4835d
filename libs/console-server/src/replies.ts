import type { OutgoingHttpHeaders, ServerResponse } from 'node:http';
import { messageOf, StatusError } from '@umbra/kube';

export const EVERY_REPLY: OutgoingHttpHeaders = {
  'x-content-type-options': 'nosniff',
  'referrer-policy': 'no-referrer',
  'cross-origin-resource-policy': 'same-origin',
};

/** Whatever it holds, a browser will not run it, show it as a page or keep it. */
export const INERT: OutgoingHttpHeaders = {
  ...EVERY_REPLY,
  'content-security-policy': "default-src 'none'; sandbox",
  'cache-control': 'no-store',
};

export function sendJson(response: ServerResponse, body: unknown, code = 200, setCookie: string[] = []): void {
  response.writeHead(code, { ...INERT, 'content-type': 'application/json', 'set-cookie': setCookie });
  response.end(JSON.stringify(body));
}

export function sendError(response: ServerResponse, error: unknown): void {
  if (response.headersSent) return void response.destroy();
  const failure = error instanceof StatusError ? error : new StatusError(502, 'BadGateway', messageOf(error));
  sendJson(response, failure.toStatus(), failure.code);
}
