/** One attempt of a tool. Whatever the tool does, this returns an outcome: a throw here would read as a lost worker. */
import { cancellationSignal, log } from '@temporalio/activity';
import type { AttemptInput, TaskActivities } from '../workflows/activities.js';
import type { Stored } from '../workflows/contract.js';
import { stricter } from '../workflows/rules/attempts.js';
import type { AttemptOutcome, ReconcileOutcome } from '../workflows/rules/call.js';
import type { ExecuteOptions, Quota, Tool } from './definitions.js';
import { isFailedResponse } from './failure/classify.js';
import { readQuota } from './failure/quota.js';
import { describeForLog } from './failure/redact.js';
import { isClassified } from './failure/tool-error.js';
import { agentOf, type Host, scopeOf, vaultOf } from './host.js';
import { isAxiosResponse } from './json.js';
import { bounded, judgeFailure, mayBegin } from './lifeline.js';
import { retryOptions, withRetryIf } from './policy.js';
import { Refusal, reopen } from './prepare.js';
import { packResult, storePatiently } from './storage/results.js';
import { TEXT_TYPE } from './storage/vault.js';

const MAX_ATTACHMENTS = 100;

export async function attempt(host: Host, request: AttemptInput): Promise<AttemptOutcome> {
  const { task, target, effect, route, pass, notAfter = Number.POSITIVE_INFINITY } = request;
  let opened: { tool: Tool; input: unknown };
  try {
    opened = await reopen(host, task, target);
  } catch (error) {
    if (cancellationSignal().aborted) return { type: 'not_started', reason: 'late' };
    if (error instanceof Refusal) return { type: 'not_started', reason: 'refused', refusal: error.failure };
    log.warn(`"${target.tool}" could not be set up`, { error: describeForLog(error) });
    const { failure } = await judgeFailure(error);
    return { type: 'failure', verdict: { failure, nothingHappened: true, retryable: true } };
  }
  const { tool, input } = opened;
  if (stricter(tool.effect, effect) !== effect) return { type: 'not_started', reason: 'effect', effect: tool.effect };
  if (route && !(await host.lights.admits(route, pass))) return { type: 'not_started', reason: 'held' };
  if (!(await mayBegin()) || Date.now() >= notAfter) return { type: 'not_started', reason: 'late' };

  const { outcome, quota } = await execute(host, tool, input, request);
  if (route)
    await host.lights.report(route, { verdict: 'verdict' in outcome ? outcome.verdict : undefined, quota, pass });
  return outcome;
}

async function execute(
  host: Host,
  tool: Tool,
  input: unknown,
  { task, key, attempt, cause, decision, effect, timeoutMs, siblings }: AttemptInput,
): Promise<{ outcome: AttemptOutcome; quota?: Quota }> {
  const vault = vaultOf(host);
  const stored: Stored[] = [];
  const attachments = (): Stored[] | undefined => (stored.length > 0 ? stored.slice(0, MAX_ATTACHMENTS) : undefined);
  let quota: Quota | undefined;
  const options: Omit<ExecuteOptions, 'signal'> = {
    ...scopeOf(task),
    idempotencyKey: key,
    attempt,
    cause,
    decision,
    async store(content, { mediaType = typeof content === 'string' ? TEXT_TYPE : 'application/octet-stream' } = {}) {
      const kept = await storePatiently(vault, typeof content === 'string' ? Buffer.from(content) : content, mediaType);
      stored.push(kept);
      return kept;
    },
    reportQuota(given) {
      quota = 'resetAt' in given && given.resetAt instanceof Date ? (given as Quota) : readQuota(given as Headers);
    },
  };
  const work = async (signal: AbortSignal): Promise<unknown> => {
    const returned = await tool.execute(input, { ...options, signal });
    if (returned instanceof Response) quota ??= readQuota(returned.headers);
    return unwrap(returned);
  };

  let value: unknown;
  try {
    value = await bounded(work, { timeoutMs, patient: effect !== 'read' });
  } catch (error) {
    const verdict = await withRetryIf(await judgeFailure(error), retryOptions(host, agentOf(host, task.agent), tool));
    log.warn(`Attempt ${attempt} of "${tool.name}" failed: ${verdict.failure.kind}`, { error: describeForLog(error) });
    const data = isClassified(error) ? error.data : undefined;
    const result = data === undefined ? {} : await packResult(vault, data, tool.inlineLimit, siblings);
    return { outcome: { type: 'failure', verdict, ...result, attachments: attachments() }, quota };
  }
  const result = await packResult(vault, value, tool.inlineLimit, siblings);
  return { outcome: { type: 'success', ...result, attachments: attachments() }, quota };
}

/** A tool that hands back its HTTP client's response means the body, and not the request with its credentials. */
async function unwrap(value: unknown): Promise<unknown> {
  if (isFailedResponse(value)) throw value;
  if (value instanceof Response) {
    const text = await value.text();
    try {
      return value.headers.get('content-type')?.includes('json') ? JSON.parse(text) : text;
    } catch {
      return text;
    }
  }
  return isAxiosResponse(value) ? value.data : value;
}

export async function reconcile(
  host: Host,
  { task, target, key, timeoutMs }: Parameters<TaskActivities['belayerReconcile']>[0],
): Promise<ReconcileOutcome> {
  try {
    const { tool, input } = await reopen(host, task, target);
    const options = { ...scopeOf(task), idempotencyKey: key };
    const answer = await bounded((signal) => tool.reconcile?.(input, { ...options, signal }), { timeoutMs });
    if (answer?.happened === false) return { type: 'not_happened' };
    if (answer?.happened !== true) return { type: 'unknown' };
    return { type: 'happened', ...(await packResult(vaultOf(host), answer.data, tool.inlineLimit)) };
  } catch (error) {
    log.warn(`reconcile of "${target.tool}" failed`, { error: describeForLog(error) });
    return { type: 'failure', retryAfterMs: (await judgeFailure(error)).retryAfterMs };
  }
}
