import { serve } from '../support/http.js';

/**
 * A loopback stand-in for Stripe that answers a repeated idempotency key with its stored reply.
 * `handle({ method, path, account, form })` is called once for each key; a reply with `lose: true` is lost the first time.
 */
export async function serveStripe(handle) {
  const replies = new Map();
  const server = await serve(({ method, url, headers, raw, key }, response) => {
    if (replies.has(key)) return replies.get(key);
    const { pathname: path, search } = new URL(url, server.url);
    const form = Object.fromEntries(new URLSearchParams(raw || search));
    const reply = handle({ method, path, form, account: headers.authorization.replace('Bearer ', '') });
    if (key) replies.set(key, reply);
    return reply.lose ? void response.destroy() : reply;
  });
  return Object.assign(server, { config: { host: '127.0.0.1', port: server.port, protocol: 'http' } });
}
