/** Stand-ins for a shared service, on loopback. */
import { once } from 'node:events';
import { createServer, type OutgoingHttpHeaders } from 'node:http';
import type { AddressInfo } from 'node:net';

export const QUOTA = { calls: 20, windowMs: 2000 };

export type Behaviour = (now: number) => { status: number; headers?: OutgoingHttpHeaders };

export interface Arrival {
  at: number;
  status: number;
  taskId: string;
  key: string;
}

export interface Receiver {
  url: string;
  /** Answers in this way from now on. Returns the list to which arrivals are added. */
  behave(behaviour: Behaviour): Arrival[];
  close(): void;
}

export async function startReceiver(): Promise<Receiver> {
  let current = { behaviour: healthy(), arrivals: [] as Arrival[] };
  const server = createServer((request, response) => {
    const at = Date.now();
    const { status, headers } = current.behaviour(at);
    const { 'x-task': taskId, 'idempotency-key': key } = request.headers;
    current.arrivals.push({ at, status, taskId: String(taskId), key: String(key) });
    response.writeHead(status, { 'content-type': 'application/json', ...headers }).end('{}');
  });
  // Closing an idle connection could cross a request from a slow worker.
  server.keepAliveTimeout = 0;
  await once(server.listen(0, '127.0.0.1'), 'listening');
  return {
    url: `http://127.0.0.1:${(server.address() as AddressInfo).port}`,
    behave(behaviour) {
      current = { behaviour, arrivals: [] };
      return current.arrivals;
    },
    close: () => void server.close().closeAllConnections(),
  };
}

export function healthy(): Behaviour {
  return () => ({ status: 200 });
}

export function downUntil(end: number): Behaviour {
  return (now) => ({ status: now < end ? 503 : 200 });
}

/** Fixed windows, with GitHub's headers. Like GitHub's, they count in whole seconds. */
export function rationed(): Behaviour {
  let resetAt = 0;
  let used = 0;
  return (now) => {
    if (now >= resetAt) [resetAt, used] = [nextWindow(now), 0];
    used += 1;
    const headers = {
      'x-ratelimit-limit': QUOTA.calls,
      'x-ratelimit-remaining': Math.max(0, QUOTA.calls - used),
      'x-ratelimit-reset': resetAt / 1000,
    };
    if (used <= QUOTA.calls) return { status: 200, headers };
    return { status: 429, headers: { ...headers, 'retry-after': Math.ceil((resetAt - now) / 1000) } };
  };
}

export function nextWindow(now: number): number {
  return (Math.floor(now / QUOTA.windowMs) + 1) * QUOTA.windowMs;
}
