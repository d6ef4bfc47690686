import { fitted } from './abridge.js';
import type { Json, Plan } from './contract.js';
import type { Gate } from './gate.js';
import { clipJson, KB } from './limits.js';
import type { Ending, Program } from './program.js';
import { type Result, refusal } from './rules/call.js';
import { planProblem, referredSteps, stepsOf } from './rules/plan.js';

export interface PlanState {
  plan: Plan;
  /** The entry to run next, or under way. */
  index: number;
  /** Its step at the gate, once opened. */
  step?: number;
  results: Record<string, Result>;
}

export function newPlanState(plan: Plan): PlanState {
  return { plan, index: 0, results: {} };
}

/** Runs a plan's entries in order. Each is a turn of its own. */
export class PlanProgram implements Program {
  readonly signals: Program['signals'] = {};

  constructor(
    private readonly gate: Gate,
    private readonly state: PlanState,
  ) {}

  report(): ReturnType<Program['report']> {
    const results = Object.entries(this.state.results).map(([id, { data }]): [string, Json] => [id, data ?? null]);
    const shown = fitted(results, 512 * KB, ([id, data]): [string, Json] => [id, clipJson(data, 200)]);
    return { idle: false, output: Object.fromEntries(shown) };
  }

  async run(): Promise<Ending> {
    const { gate, state } = this;
    const problem = planProblem(state.plan);
    if (problem) return { state: 'failed', error: refusal('INVALID_PLAN', problem.message) };
    const error = await gate.configure('plan', [...new Set(state.plan.flat().map(({ tool }) => tool))]);
    if (error) return { state: 'failed', error };

    for (let entry = state.plan[state.index]; entry && !gate.state.stop; entry = state.plan[state.index]) {
      const steps = stepsOf(entry);
      if (state.step === undefined) {
        gate.state.turn += 1;
        state.step = gate.open(
          steps.map(({ tool, input = {} }) => ({ tool, input, planResults: this.resultsFor(input) })),
        );
      }
      await gate.drive(state.step);
      const observations = gate.collect(state.step);
      for (const [position, { success, data, stored }] of observations.entries()) {
        const id = steps[position]?.id;
        if (id !== undefined && success) state.results[id] = { data, stored };
      }
      const failed = observations.find(({ success }) => !success);
      if (failed && !gate.state.stop) return { state: 'failed', error: failed.error };
      Object.assign(state, { index: state.index + 1, step: undefined });
    }
    return { state: gate.state.stop ?? 'completed' };
  }

  private resultsFor(input: Json): Record<string, Result> {
    return Object.fromEntries(referredSteps(input).map((id) => [id, this.state.results[id] as Result]));
  }
}
