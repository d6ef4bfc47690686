/** Reads an app's settings into the plain values that a workflow records. */
import { log } from '@temporalio/activity';
import type { Scope } from '../workflows/contract.js';
import { type Duration, toMs } from '../workflows/duration.js';
import { lightPrefix } from '../workflows/lights/protocol.js';
import { clip } from '../workflows/limits.js';
import { type RetryOptions, resolveBackoff } from '../workflows/rules/backoff.js';
import type { Policy, Route } from '../workflows/rules/call.js';
import type { Verdict } from '../workflows/rules/verdict.js';
import { fallbackOf } from './catalog.js';
import type { Agent, Dependency, Tool } from './definitions.js';
import { describeForLog } from './failure/redact.js';
import type { Host } from './host.js';
import { callback } from './lifeline.js';

/** Option by option, the nearest wins. */
export function retryOptions({ app }: Host, agent: Agent, tool?: Tool): RetryOptions {
  const layers = [app.retry, agent.retry, tool?.retry].flatMap((layer) => Object.entries(layer ?? {}));
  return Object.fromEntries(layers.filter(([, value]) => value !== undefined));
}

export async function withRetryIf(verdict: Verdict, { retryIf }: RetryOptions): Promise<Verdict> {
  if (!retryIf) return verdict;
  try {
    const answer = await callback(() => retryIf(verdict.failure));
    return answer === undefined ? verdict : { ...verdict, retryable: Boolean(answer) };
  } catch (error) {
    log.warn('retryIf failed, and is ignored', { error: describeForLog(error) });
    return verdict;
  }
}

/** Only then do its attempts go through a task queue of their own. */
export function hasLimits({ rate, concurrency }: Dependency): boolean {
  return rate !== undefined || concurrency !== undefined;
}

export function queueOf(taskQueue: string, dependency: string): string {
  return `${taskQueue}:${dependency}`;
}

/** The declared rate, in attempts a second. */
export function rateOf({ rate }: Dependency): number | undefined {
  if (rate === undefined) return undefined;
  const [count, unit] = rate.split('/');
  return (Number(count) * 1000) / toMs(`1${unit}` as Duration, 'rate');
}

export async function routeOf(host: Host, name: string | undefined, scope: Scope): Promise<Route | undefined> {
  if (name === undefined) return undefined;
  const dependency = host.app.dependencies?.[name] ?? {};
  const partition = dependency.partition && (await callback(() => dependency.partition?.(scope)));
  const suffix = partition === undefined ? '' : `/${clip(String(partition), 200)}`;
  return {
    dependency: name,
    light: `${lightPrefix(host.taskQueue)}${name}${suffix}`,
    queue: hasLimits(dependency) ? queueOf(host.taskQueue, name) : undefined,
  };
}

export async function policyOf(host: Host, agent: Agent, tool: Tool, scope: Scope): Promise<Policy> {
  return {
    effect: tool.effect,
    timeoutMs: toMs(tool.timeout ?? '60s', 'timeout'),
    backoff: resolveBackoff(retryOptions(host, agent, tool), 'retry.'),
    settleMs: toMs(tool.settle ?? '5s', 'settle'),
    keyLifetimeMs: toMs(tool.keyLifetime ?? '24h', 'keyLifetime'),
    reconciles: tool.reconcile && true,
    fallback: fallbackOf(tool)?.name,
    route: await routeOf(host, tool.dependency, scope),
  };
}
