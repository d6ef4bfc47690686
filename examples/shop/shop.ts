/** A shop's HTTP API on loopback. It misbehaves as real ones do, and keeps books so that effects can be counted. */
import { once } from 'node:events';
import { createServer, type IncomingMessage } from 'node:http';
import type { AddressInfo } from 'node:net';
import { json } from 'node:stream/consumers';

export type Book = 'charges' | 'refunds' | 'emails';

export interface Shop {
  url: string;
  /** For each kind of write: how many requests came, and what was really done. */
  books: Record<Book, { requests: number; entries: unknown[] }>;
}

/** `lost`: the connection breaks after the work is done. */
type Reply = { status: number; body: unknown; headers?: Record<string, string> } | 'lost';

const ORDERS = new Map([
  ['A-1001', { item: 'Climbing rope, 60 m', cents: 18_900, status: 'packed' }],
  ['A-1002', { item: 'Chalk bag', cents: 1900, status: 'paid' }],
  ['A-1003', { item: 'Harness', cents: 7400, status: 'shipped' }],
  ['A-1004', { item: 'Crash pad', cents: 24_000, status: 'delivered' }],
]);

export async function startShop(): Promise<Shop> {
  const books: Shop['books'] = {
    charges: { requests: 0, entries: [] },
    refunds: { requests: 0, entries: [] },
    emails: { requests: 0, entries: [] },
  };
  const receipts = new Map<string, Reply>();
  let openAt: number | undefined;

  /** The very first look-up starts a rate limit of two seconds. */
  const lookUp = (orderId: string): Reply => {
    openAt ??= Date.now() + 2000;
    if (Date.now() < openAt) return { status: 429, body: { error: 'Slow down.' }, headers: { 'retry-after': '2' } };
    const order = ORDERS.get(orderId);
    return order ? { status: 200, body: order } : { status: 404, body: { error: 'There is no such order.' } };
  };

  /** Payments honour idempotency keys; mail knows none. The replies to the first charge and the first email are lost. */
  const write = (book: Book, entry: unknown, key?: string): Reply => {
    books[book].requests += 1;
    const known = key === undefined ? undefined : receipts.get(`${book} ${key}`);
    if (known) return known;
    const count = books[book].entries.push(entry);
    const receipt = { status: 201, body: { id: `${book.slice(0, -1)}-${count}` } };
    if (key !== undefined) receipts.set(`${book} ${key}`, receipt);
    return count === 1 && book !== 'refunds' ? 'lost' : receipt;
  };

  const route = async (request: IncomingMessage): Promise<Reply> => {
    const [, resource, orderId = ''] = (request.url ?? '').split('/');
    switch (resource) {
      case 'orders':
        return lookUp(orderId);
      case 'tracking':
        return { status: 503, body: { error: 'The carrier is down.' } };
      case 'scans':
        return { status: 200, body: { place: 'Lyon depot', hoursAgo: 5 } };
      case 'charges':
      case 'refunds':
        return write(resource, await json(request), request.headers['idempotency-key'] as string | undefined);
      case 'emails':
        return write(resource, await json(request));
      default:
        return { status: 404, body: { error: 'There is no such route.' } };
    }
  };

  const server = createServer(async (request, response) => {
    const reply = await route(request).catch((): Reply => ({ status: 400, body: { error: 'The body is not JSON.' } }));
    if (reply === 'lost') return void response.destroy();
    response.writeHead(reply.status, { 'content-type': 'application/json', ...reply.headers });
    response.end(JSON.stringify(reply.body));
  });
  await once(server.listen(0, '127.0.0.1').unref(), 'listening');
  return { url: `http://127.0.0.1:${(server.address() as AddressInfo).port}`, books };
}
