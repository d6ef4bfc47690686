import { once } from 'node:events';
import { ToolError } from 'belayer';
import { describe, expect, it } from 'vitest';
import { countingTool, latch } from '../scale/support.js';
import { decideNext, eventsOf, eventually, requestsOf, useWorker } from '../support/belayer.js';
import { calls, receiverOf, statusesOf } from './support.js';

const belayer = useWorker();

/** A write that is under way until it is told to stop, and then ends as `finish` does. */
function interrupted(finish) {
  const { open, opened } = latch();
  const { tool, calls } = countingTool('pay', async (_input, { signal }) => {
    open();
    await once(signal, 'abort');
    return finish();
  });
  return { tool, calls, begun: opened };
}

describe.concurrent.each([
  ['cancelled', (task) => task.cancel()],
  ['aborted', async (task) => task.decide((await requestsOf(task))[0].id, { action: 'abort' })],
])('a task that is %s', (state, stop) => {
  /** Starts `tool` beside a call that waits for approval, and would go on to another step. */
  async function start(tool) {
    const gated = countingTool('gated', () => 'ran', { approval: true });
    const script = [[{ tool: tool.name }, { tool: 'gated' }], { tool: tool.name }, 'Done.'];
    return Object.assign(await belayer.start({ tools: [tool, gated.tool], script }), { gated });
  }

  it.each([
    ['finishes as done', () => ({ id: 7 }), { status: 'ok', inDoubt: false, data: { id: 7 } }],
    ['is refused as failed', () => Promise.reject(new ToolError('No.')), { status: 'failed', inDoubt: false }],
    ['breaks off as in doubt', () => Promise.reject(new Error('Oops')), { status: 'outcome_unknown', inDoubt: true }],
  ])('reports a write that %s, and runs nothing else', async (_name, finish, ending) => {
    const { tool, calls, begun } = interrupted(finish);
    const task = await start(tool);
    await begun;
    await stop(task);

    const status = await task.result();
    expect(status).toMatchObject({ state, pending: [], meter: { attempts: 1, model: { attempts: 1 } } });
    expect(status.inDoubt).toHaveLength(ending.inDoubt ? 1 : 0);
    expect(await task.observations()).toMatchObject([
      { ...ending, attempts: 1 },
      { status: 'cancelled', attempts: 0, inDoubt: false },
    ]);
    expect([calls.length, task.gated.calls.length]).toEqual([1, 0]);
  });

  it.each(['idempotent', 'unsafe'])('leaves an %s write that its receiver has committed in doubt', async (effect) => {
    await using receiver = await receiverOf('hang');
    const task = await start(receiver.tool('pay', effect));
    await receiver.hanging;
    await stop(task);

    expect(await task.result()).toMatchObject({
      state,
      inDoubt: [{ tool: 'pay', status: 'outcome_unknown', attempts: 1, error: { code: 'CANCELLED' } }],
    });
    expect(receiver.requests).toHaveLength(1);
  });

  it.each([
    [429, { status: 'cancelled', inDoubt: false }],
    [503, { status: 'outcome_unknown', inDoubt: true }],
  ])('ends the wait after a %i, and keeps what that showed', async (httpStatus, ending) => {
    await using receiver = await receiverOf({ status: httpStatus, headers: { 'retry-after': '600' } });
    const task = await start(receiver.tool('pay', 'idempotent'));
    await eventually(async () => expect(await eventsOf(task, 'wait')).toHaveLength(1));
    await stop(task);

    expect((await task.result()).state).toBe(state);
    expect((await task.observations())[0]).toMatchObject({ ...ending, attempts: 1, error: { httpStatus } });
    expect(receiver.requests).toHaveLength(1);
  });
});

describe.concurrent('stopping', () => {
  it('leaves no doubt about a read', async () => {
    await using receiver = await receiverOf('hang');
    const task = await belayer.start({ tools: [receiver.tool('find', 'read')], script: calls('find', {}) });
    await receiver.hanging;
    await task.cancel();

    expect(await task.result()).toMatchObject({ state: 'cancelled', inDoubt: [], meter: { attempts: 1 } });
    expect(await statusesOf(task)).toEqual(['cancelled']);
  });

  it('keeps the doubt of an escalation that a person aborts', async () => {
    await using receiver = await receiverOf('lose');
    const task = await belayer.start({ tools: [receiver.tool('mail', 'unsafe')], script: calls('mail', {}) });
    await decideNext(task, { action: 'abort', by: 'ops' });

    expect(await task.result()).toMatchObject({
      state: 'aborted',
      inDoubt: [{ status: 'outcome_unknown', decision: { action: 'abort', by: 'ops' } }],
    });
  });

  it('keeps the doubt that reconcile has not yet settled', async () => {
    await using receiver = await receiverOf('drop');
    const tool = receiver.tool('mail', 'unsafe', { reconcile: () => ({ happened: false }), settle: '1h' });
    const task = await belayer.start({ tools: [tool], script: calls('mail', {}) });
    await eventually(async () => expect(await eventsOf(task, 'wait')).toMatchObject([{ reason: 'settle' }]));
    await task.cancel();

    expect(await task.result()).toMatchObject({ state: 'cancelled', inDoubt: [{ status: 'outcome_unknown' }] });
    expect(receiver.requests).toHaveLength(1);
  });

  it('does not begin an attempt that was dispatched, but not yet under way', async () => {
    const [parsing, cancelled] = [latch(), latch()];
    let parses = 0;
    const validate = async (value) => {
      parses += 1;
      if (parses > 1) {
        parsing.open();
        await cancelled.opened;
      }
      return { value };
    };
    const inputSchema = { '~standard': { validate, jsonSchema: { input: () => ({ type: 'object' }) } } };
    const { tool, calls: made } = countingTool('pay', () => 'paid', { inputSchema });
    const task = await belayer.start({ tools: [tool], script: calls('pay', {}) });
    await parsing.opened;
    await task.cancel();

    expect(await task.result()).toMatchObject({ state: 'cancelled', inDoubt: [], meter: { attempts: 0 } });
    cancelled.open();
    expect([await statusesOf(task), made]).toEqual([['cancelled'], []]);
  });
});
