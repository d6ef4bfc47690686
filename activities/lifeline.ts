/** An activity's tie to the server: heartbeats, the right to begin, time limits and cancellation. */
import { setMaxListeners } from 'node:events';
import { Context } from '@temporalio/activity';
import type { Verdict } from '../workflows/rules/verdict.js';
import type { Awaitable } from './definitions.js';
import { classify } from './failure/classify.js';
import { ClassifiedError } from './failure/tool-error.js';

const HEARTBEAT_MS = 1000;
/** Well inside the heartbeat timeout: word from the server that is younger than this still holds. */
const FRESH_MS = 2000;
const CANCEL_GRACE_MS = 10_000;
const SHUTDOWN_GRACE_MS = 2000;
const CALLBACK_TIMEOUT_MS = 30_000;

export function heartbeating<Input, Output>(
  activity: (input: Input) => Promise<Output>,
): (input: Input) => Promise<Output> {
  return async (input) => {
    const context = Context.current();
    // Each of a step's parallel calls listens while it is prepared.
    setMaxListeners(Number.POSITIVE_INFINITY, context.cancellationSignal);
    const timer = setInterval(() => context.heartbeat(), HEARTBEAT_MS);
    try {
      return await activity(input);
    } finally {
      clearInterval(timer);
    }
  };
}

/**
 * Whether the workflow still counts on this attempt. A worker that was frozen may hold one that has been given up
 * as lost; if it began now, its effect could land after `reconcile` had rightly answered "no".
 */
export async function mayBegin(): Promise<boolean> {
  const { info, client, cancellationSignal } = Context.current();
  const askedAt = Date.now();
  if (askedAt - info.currentAttemptScheduledTimestampMs > FRESH_MS) {
    const confirmed = await client.activity.heartbeat(info.taskToken).then(
      () => true,
      () => false,
    );
    if (!confirmed || Date.now() - askedAt > FRESH_MS) return false;
  }
  return !cancellationSignal.aborted;
}

/**
 * Runs `work` with a signal that aborts at the time limit and on cancellation.
 * With `patient`, cancelled work gets a while to finish, so that a write can end as what really happened.
 */
export async function bounded<T>(
  work: (signal: AbortSignal) => Awaitable<T>,
  { timeoutMs, patient = false }: { timeoutMs: number; patient?: boolean },
): Promise<T> {
  const context = Context.current();
  const controller = new AbortController();
  const timers: NodeJS.Timeout[] = [];
  let onCancel = (): void => {};
  const cutOff = new Promise<never>((_, reject) => {
    const onTimeout = (): void => {
      const message = `No answer within ${timeoutMs / 1000} s.`;
      reject(new ClassifiedError({ failure: { kind: 'timeout', code: 'TIMEOUT', message }, nothingHappened: false }));
      controller.abort(new DOMException(message, 'TimeoutError'));
    };
    onCancel = () => {
      controller.abort();
      const graceMs = context.cancellationDetails?.workerShutdown ? SHUTDOWN_GRACE_MS : CANCEL_GRACE_MS;
      timers.push(setTimeout(() => reject(controller.signal.reason), patient ? graceMs : 0));
    };
    timers.push(setTimeout(onTimeout, timeoutMs));
  });
  if (context.cancellationSignal.aborted) onCancel();
  else context.cancellationSignal.addEventListener('abort', onCancel);
  try {
    return await Promise.race([(async () => work(controller.signal))(), cutOff]);
  } finally {
    for (const timer of timers) clearTimeout(timer);
    context.cancellationSignal.removeEventListener('abort', onCancel);
  }
}

/** Runs one of the app's callbacks, which must not hold up a task for ever. */
export function callback<T>(work: () => Awaitable<T>): Promise<T> {
  return bounded(work, { timeoutMs: CALLBACK_TIMEOUT_MS });
}

/** For queries: nobody answers those of the last worker to shut down, and its connection ignores abort signals. */
export function unlessCutShort<T>(request: Promise<T>): Promise<T> {
  return Promise.race([request, Context.current().cancelled]);
}

/** Work that was cut short by cancellation or a shutdown has shown nothing, so its activity must not report. */
export function throwIfCutShort(): void {
  Context.current().cancellationSignal.throwIfAborted();
}

/** Classifies what bounded work threw. If we cut it short, the receiver is not to blame. */
export async function judgeFailure(thrown: unknown): Promise<Verdict> {
  const verdict = await classify(thrown);
  const { cancellationSignal, cancellationDetails } = Context.current();
  if (!cancellationSignal.aborted || verdict.nothingHappened) return verdict;
  const [code, message] = cancellationDetails?.workerShutdown
    ? ['WORKER_SHUTDOWN', 'The worker shut down during the attempt.']
    : ['CANCELLED', 'The task was stopped during the attempt.'];
  return { failure: { kind: 'worker_lost', code, message }, nothingHappened: false };
}
