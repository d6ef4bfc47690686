import type { Pass, Route } from '../../workflows/rules/call.js';
import type { Verdict } from '../../workflows/rules/verdict.js';
import type { Quota } from '../definitions.js';

/** A worker's view of the traffic lights. Neither method rejects. */
export interface Lights {
  /** Whether an attempt may begin now. */
  admits(route: Route, pass?: Pass): Promise<boolean>;
  /** Tells the light how an attempt ended. No `verdict` means success. */
  report(route: Route, outcome: { verdict?: Verdict; quota?: Quota; pass?: Pass }): Promise<void>;
}

export function createLights(): Lights {
  return { admits: async () => true, report: async () => {} };
}
