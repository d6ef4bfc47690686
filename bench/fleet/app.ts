/** The app that each worker process runs. */
import { type App, defineAgent, defineApp, defineTool } from 'belayer';
import { scriptedModel } from 'belayer/testing';

/** One agent, with a dependency of its own, so that no run meets the light of another. */
export interface Crew {
  name: string;
  throttle: 'none' | 'light' | `${number}/s`;
  steps: number;
  /** Calls in each step. Default 1. */
  parallel?: number;
}

const UNLIMITED = 10_000;

export default function fleetApp({ url, storage, crews }: { url: string; storage: string; crews: Crew[] }): App {
  const agents = crews.map(({ name, throttle, steps, parallel = 1 }) => {
    const tool = defineTool({
      name,
      effect: 'idempotent',
      inputSchema: { type: 'object' },
      dependency: throttle === 'none' ? undefined : name,
      execute: (_input, { taskId, idempotencyKey, signal }) =>
        fetch(url, { headers: { 'x-task': taskId, 'idempotency-key': idempotencyKey }, signal }),
    });
    return defineAgent({
      name,
      tools: [tool],
      model: scriptedModel(({ step }) =>
        step < steps ? Array.from({ length: parallel }, (_, call) => ({ tool: name, input: { step, call } })) : 'Done.',
      ),
      // An escalation is counted, and must not hold up the run.
      requestTimeout: '1s',
      ...(throttle === 'none' && { retry: { maxAttempts: UNLIMITED }, retryBudget: UNLIMITED }),
    });
  });
  const dependencies = crews.map(({ name, throttle }) => [name, throttle.endsWith('/s') ? { rate: throttle } : {}]);
  return defineApp({ agents, storage, dependencies: Object.fromEntries(dependencies) });
}
