/** Moves a task to a new run before its history grows too large, at a moment when no activity is under way. */
import { condition, defineQuery, scheduleActivity, setHandler, workflowInfo } from '@temporalio/workflow';
import type { Gate } from './gate.js';
import { afterArchiving, lengthsOf } from './journal.js';
import { KB, sizeOf } from './limits.js';
import { QUERIES } from './protocol.js';
import { REPEATABLE } from './runner.js';
import type { GateState } from './state.js';

const INLINE_BYTES = 512 * KB;

export type Signal = [name: string, payload: unknown];

export interface Snapshot<Program> {
  gate: GateState;
  program: Program;
}

/** The input of every run but the first. `late` holds the signals that came after the snapshot was taken. */
export type Handover<Program> = { v: 1; late: Signal[] } & ({ snapshot: Snapshot<Program> } | { spilled: string[] });

export async function takeOver<Program>(handover: Handover<Program>): Promise<Snapshot<Program>> {
  if ('snapshot' in handover) return handover.snapshot;
  const chunks = handover.spilled.map((ref) => scheduleActivity<string>('belayerUnspill', [ref], REPEATABLE));
  return JSON.parse((await Promise.all(chunks)).join(''));
}

/** Copies the logs to the blob store while the task goes on. Returns a view of the state without what was copied. */
export async function archive(state: GateState): Promise<() => GateState> {
  const lengths = lengthsOf(state.journal);
  const ref = await scheduleActivity<string>(
    'belayerArchive',
    [{ archive: state.journal.archive, lengths }],
    REPEATABLE,
  );
  return () => {
    const journal = afterArchiving(state.journal, ref, lengths);
    // A call that has been prepared will not look in the archive again, nor will an edit that waits to be collected.
    const legs = [
      ...state.ledger.calls.flatMap(({ primary, backup }) => [primary, backup]),
      ...Object.values(state.desk.answers).map(({ edit }) => edit),
    ];
    const needed = new Set([
      ...legs.map((leg) => leg?.operationId),
      ...journal.logs.operations.entries.map(({ id }) => id),
    ]);
    const kept = Object.entries(state.ledger.operations).filter(([id, { doubt }]) => doubt || needed.has(id));
    return {
      ...state,
      runs: state.runs + 1,
      journal,
      ledger: { ...state.ledger, operations: Object.fromEntries(kept) },
    };
  };
}

/** Watches the size of history for one run. */
export class Relay<Program> {
  private late?: Signal[];
  private spilling = '';

  constructor(
    private readonly gate: Gate,
    private readonly program: Program,
    private readonly deliver: (signal: Signal) => void,
  ) {
    setHandler(defineQuery<string, [number, number]>(QUERIES.handover), (from, to) => this.spilling.slice(from, to));
  }

  receive(signal: Signal): void {
    if (this.late) this.late.push(signal);
    else this.deliver(signal);
  }

  /** Resolves with the next run's input, once the task must move on and can. */
  async whenDue(): Promise<Handover<Program>> {
    const { runner, state } = this.gate;
    const { historySize, historyLength } = workflowInfo();
    const fullness = (): number => {
      const { history } = state.settings ?? {};
      const now = workflowInfo();
      if (!history || runner.stopped()) return 0;
      return Math.max(
        (now.historySize - historySize) / history.bytes,
        (now.historyLength - historyLength) / history.events,
      );
    };
    // Until history is twice its size, calls go on while the archive is written and while a slow sibling finishes.
    let archived = false;
    runner.blocked = () => fullness() >= 2 || (archived && runner.busy === 0 && !runner.stopped());
    await condition(() => fullness() >= 1);
    const remainder = await archive(state);
    archived = true;

    for (;;) {
      await condition(() => runner.busy === 0 && !runner.stopped());
      const late: Signal[] = [];
      this.late = late;
      const body = await this.pack({ gate: remainder(), program: this.program });
      if (!runner.stopped() && sizeOf(late) <= INLINE_BYTES) return { v: 1, late, ...body };
      this.late = undefined;
      for (const signal of late) this.deliver(signal);
    }
  }

  /** A snapshot has been taken, so whatever this run still does may be thrown away. */
  get leaving(): boolean {
    return this.late !== undefined;
  }

  private async pack(snapshot: Snapshot<Program>): Promise<{ snapshot: Snapshot<Program> } | { spilled: string[] }> {
    const json = JSON.stringify(snapshot);
    if (sizeOf(snapshot) <= INLINE_BYTES) return { snapshot: JSON.parse(json) };
    this.spilling = json;
    return { spilled: await scheduleActivity<string[]>('belayerSpill', [{ length: json.length }], REPEATABLE) };
  }
}
