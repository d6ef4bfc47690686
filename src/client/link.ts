/** The connection under a client, and the ways to get an answer from a worker through it. */
import { randomUUID } from 'node:crypto';
import { setMaxListeners } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import {
  type Connection,
  isGrpcServiceError,
  NamespaceNotFoundError,
  Client as TemporalClient,
  WorkflowFailedError,
  WorkflowNotFoundError,
} from '@temporalio/client';
import { type DataConverter, rootCause } from '@temporalio/common';
import type { Errands } from '../../workflows/activities.js';
import { MB } from '../../workflows/limits.js';
import { WORKFLOWS } from '../../workflows/protocol.js';
import { closableConnection } from './connection.js';
import { BelayerError } from './error.js';
import { resolveSettings, type ServerSettings } from './settings.js';

export interface ConnectOptions extends ServerSettings {
  /** The app's, if it has one. */
  dataConverter?: DataConverter;
  /** A Temporal client to use in place of a new connection. `close()` leaves it open. */
  client?: TemporalClient;
}

export interface Link {
  temporal: TemporalClient;
  taskQueue: string;
  close(): Promise<void>;
}

/** The SDK means to set this, but leaves off the prefix, so a page of a list or a history over 4 MB would fail. */
export const CHANNEL = { 'grpc.max_receive_message_length': 128 * MB };

const CONNECT_TIMEOUT_MS = 4000;
const LOOK_FOR_WORKER_AFTER_MS = 1500;
/** A poll lasts a minute, so a worker that has not begun one for longer than this is gone. */
const POLLER_AGE_MS = 75_000;
export const WORKER_PATIENCE_MS = 12_000;

const GRPC = { notFound: 5, permissionDenied: 7, unavailable: 14, unauthenticated: 16 };

export async function openLink(options: ConnectOptions = {}): Promise<Link> {
  const { address, namespace, taskQueue, apiKey, tls } = resolveSettings(options);
  if (options.client) return { temporal: options.client, taskQueue, close: async () => {} };
  const { connection, close } = closableConnection({
    address,
    apiKey,
    tls,
    connectTimeout: CONNECT_TIMEOUT_MS,
    channelArgs: CHANNEL,
  });
  try {
    await connection.ensureConnected();
  } catch (cause) {
    await close();
    throw noServer(address, cause, Boolean(tls));
  }
  const temporal = new TemporalClient({ connection, namespace, dataConverter: options.dataConverter });
  return { temporal, taskQueue, close };
}

export function noServer(address: string, cause: unknown, overTls = false): BelayerError {
  const code = grpcCode(cause);
  const remedy = overTls
    ? 'TLS is on, so check TEMPORAL_ADDRESS and TEMPORAL_TLS_*, or set TEMPORAL_TLS=false.'
    : 'Start one with `belayer dev <app>`, or set TEMPORAL_ADDRESS.';
  const message =
    code === GRPC.unauthenticated || code === GRPC.permissionDenied
      ? `The Temporal server at ${address} refused the credentials. Check TEMPORAL_API_KEY and TEMPORAL_TLS_*.`
      : `No Temporal server answers at ${address}. ${remedy}`;
  return new BelayerError('NO_SERVER', message, { cause });
}

function grpcError(error: unknown): { code: number; details: string } | undefined {
  if (isGrpcServiceError(error)) return error;
  return error instanceof Error ? grpcError(error.cause) : undefined;
}

export function grpcCode(error: unknown): number | undefined {
  return grpcError(error)?.code;
}

/** Turns the SDK's errors for a missing server, namespace or task into ours. */
export function explain({ temporal }: Link, error: unknown): unknown {
  if (error instanceof WorkflowNotFoundError) {
    return new BelayerError('NOT_FOUND', `There is no task "${error.workflowId}".`, { cause: error });
  }
  const grpc = grpcError(error);
  const code = grpc?.code;
  // The SDK has an error for this, but its raw service calls do not throw it.
  if (error instanceof NamespaceNotFoundError || (code === GRPC.notFound && /^Namespace /.test(grpc?.details ?? ''))) {
    const message = `The server has no namespace "${temporal.options.namespace}". Check TEMPORAL_NAMESPACE.`;
    return new BelayerError('NO_SERVER', message, { cause: error });
  }
  if (code !== GRPC.unavailable && code !== GRPC.unauthenticated && code !== GRPC.permissionDenied) return error;
  return noServer((temporal.connection as Connection).options?.address ?? 'its address', error);
}

export async function explained<T>(link: Link, work: () => Promise<T>): Promise<T> {
  try {
    return await work();
  } catch (error) {
    throw explain(link, error);
  }
}

export async function hasWorker({ temporal }: Link, taskQueue: string): Promise<boolean> {
  const { namespace } = temporal.options;
  const { pollers } = await temporal.workflowService.describeTaskQueue({
    namespace,
    taskQueue: { name: taskQueue },
    taskQueueType: 1,
  });
  return pollers.some(({ lastAccessTime }) => Date.now() - Number(lastAccessTime?.seconds ?? 0) * 1000 < POLLER_AGE_MS);
}

/** Runs a request that only a worker can answer. Throws `NO_WORKER`, soon if none polls, and after `patienceMs` if one does. */
export async function viaWorker<T>(
  link: Link,
  request: () => Promise<T>,
  { taskQueue = link.taskQueue, patienceMs = WORKER_PATIENCE_MS }: { taskQueue?: string; patienceMs?: number } = {},
): Promise<T> {
  const over = new AbortController();
  const { signal } = over;
  // The SDK adds a listener for each call and removes none, and a query may be asked many times.
  setMaxListeners(0, signal);
  const giveUp = async (): Promise<never> => {
    const lookAfterMs = Math.min(patienceMs, LOOK_FOR_WORKER_AFTER_MS);
    await sleep(lookAfterMs, undefined, { signal });
    if (patienceMs > lookAfterMs && (await hasWorker(link, taskQueue)))
      await sleep(patienceMs - lookAfterMs, undefined, { signal });
    const remedy = 'Start one with `belayer dev <app>` or `belayer worker <app>`.';
    throw new BelayerError('NO_WORKER', `No worker answers on the task queue "${taskQueue}". ${remedy}`);
  };
  try {
    return await explained(link, () => Promise.race([link.temporal.withAbortSignal(signal, request), giveUp()]));
  } finally {
    over.abort();
  }
}

/** Has a worker run one activity, and returns its result. */
export async function errand<Name extends keyof Errands>(
  link: Link,
  name: Name,
  input: Parameters<Errands[Name]>[0],
  taskQueue: string = link.taskQueue,
  patienceMs = 30_000,
): Promise<Awaited<ReturnType<Errands[Name]>>> {
  const options = {
    workflowId: `belayer-errand/${randomUUID()}`,
    taskQueue,
    args: [name, input],
    workflowExecutionTimeout: 60_000,
    // Someone is waiting for the answer, so it goes ahead of any backlog of tasks.
    priority: { priorityKey: 1 },
  };
  try {
    return await viaWorker(link, () => link.temporal.workflow.execute(WORKFLOWS.errand, options), {
      taskQueue,
      patienceMs,
    });
  } catch (error) {
    if (!(error instanceof WorkflowFailedError)) throw error;
    throw new Error(`The worker could not answer: ${rootCause(error.cause)}`, { cause: error });
  }
}

/** A string literal in Temporal's list filters. */
export function quoted(text: string): string {
  return `'${text.replace(/['\\]/g, '\\$&')}'`;
}
