import fc from 'fast-check';
import { expect, it } from 'vitest';
import { Simulation } from './simulation.js';

const NAMES = ['a', 'b', 'c'];
const RUNS = { seed: Number(process.env.SEED ?? 1), numRuns: Number(process.env.RUNS ?? 2000) };

const sometimes = fc.constantFrom(false, false, false, true);
const tool = (...fallbacks) =>
  fc.record({
    effect: fc.constantFrom('unsafe', 'idempotent', 'unsafe', 'idempotent', 'read'),
    declared: fc.boolean(),
    approval: sometimes,
    reconciles: fc.boolean(),
    fallback: fc.constantFrom(undefined, ...fallbacks),
    retry: fc.record({ maxAttempts: fc.integer({ min: 1, max: 3 }) }),
  });
// So few inputs that calls keep meeting the operations of others.
const call = fc.record({
  tool: fc.constantFrom('a', ...NAMES),
  input: fc.constantFrom({ id: 0, n: 0 }, { id: 0, n: 0 }, { id: 0, n: 1 }, { id: 1, n: 0 }),
});
const step = fc.record({
  calls: fc.array(call, { minLength: 1, maxLength: 4 }),
  newTurn: sometimes,
  eager: sometimes,
  plan: sometimes,
  pause: fc.constantFrom(0, 0, 0, 3_599_500, 7_200_000),
});
const task = fc.record({
  tools: fc.record({ a: tool('b', 'b', 'c'), b: tool('c'), c: tool() }),
  steps: fc.array(step, { minLength: 1, maxLength: 6 }),
  retryBudget: fc.constantFrom(0, 1, 3, 20),
  escalate: fc.boolean(),
  tape: fc.array(fc.noBias(fc.nat(1679)), { maxLength: 500, size: 'max' }),
});

const tally = (names) => names.reduce((counts, name) => Object.assign(counts, { [name]: (counts[name] ?? 0) + 1 }), {});

// The simulation itself throws at a dispatch in doubt or without approval, a repeated effect and a false success.
it('repeats no effect, keeps to the budget, and observes and meters each call once, whatever happens', () => {
  const seen = new Set();
  const holds = (given) => {
    const run = new Simulation(given);
    const { attempts, observations, ledger } = run;

    const ids = given.steps.flatMap(({ calls }, step) => calls.map((_, position) => `${step + 1}.${position}`));
    expect(observations.map(({ callId }) => callId).sort()).toEqual(ids);
    for (let turn = 1; turn <= run.turn; turn += 1) expect(run.retriesIn(turn)).toBeLessThanOrEqual(given.retryBudget);
    for (const id of run.receiver.unreported) expect(ledger.operations[id].doubt).toBeDefined();

    const { byCause, byTool, tools, recovered } = ledger.meter;
    const causesOf = (name) => tally(attempts.filter(({ tool }) => tool === name).map(({ cause }) => cause));
    expect([ledger.meter.attempts, byCause, byTool, recovered]).toEqual([
      attempts.length,
      tally(attempts.map(({ cause }) => cause)),
      tally(attempts.map(({ tool }) => tool)),
      observations.filter(({ status }) => status === 'recovered').length,
    ]);
    for (const name of Object.keys(byTool)) expect(tools[name].byCause).toEqual(causesOf(name));
    for (const name of [...observations.map(({ status }) => status), ...Object.keys(byCause)]) seen.add(name);
  };
  fc.assert(fc.property(task, holds), RUNS);

  const statuses = 'ok recovered resolved invalid failed retry_exhausted budget_exhausted outcome_unknown conflict';
  const others = 'denied cancelled validation replan model_judgment fallback human_retry worker_lost crash';
  expect([...seen]).toEqual(expect.arrayContaining(`${statuses} ${others}`.split(' ')));
});
