import type { Results } from '../rules/advance.js';
import type { Route } from '../rules/call.js';
import type { Runner, Stopped } from '../runner.js';

/** Waits for leave to call a dependency that turned an attempt away. `go` is false once `until` has passed. */
export async function waitForLight(
  runner: Runner,
  _route: Route,
  until: number,
  stopped: Stopped,
): Promise<Results['hold']> {
  await runner.waitUntil(Math.min(until, Date.now() + 1000), stopped);
  return { go: Date.now() < until };
}
