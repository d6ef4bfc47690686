import { Client, Connection } from '@temporalio/client';
import { afterAll, describe, expect, inject, it, vi } from 'vitest';
import { z } from 'zod';
import { decideNext, eventsOf, eventually, requestsOf, useWorker } from '../support/belayer.js';
import { calls, receiverOf, statusesOf, toldOf } from './support.js';

const belayer = useWorker();
const temporal = new Client({ connection: Connection.lazy({ address: inject('temporalAddress') }) });
afterAll(() => temporal.connection.close());

const inputSchema = z.object({ cents: z.number() });
const gated = (receiver, options) => receiver.tool('refund', 'unsafe', { inputSchema, approval: true, ...options });
const start = (tool, agent) => belayer.start({ tools: [tool], script: calls('refund', { cents: 100 }), ...agent });
const refunds = (...amounts) => [amounts.map((cents) => ({ tool: 'refund', input: { cents } })), 'Done.'];
const paid = (receiver) => receiver.requests.map(({ json }) => json.cents);
const signal = (task, ...payload) => temporal.workflow.getHandle(task.id).signal('decision', ...payload);
const refused = (reason) => ({ outcome: 'refused', reason: expect.stringContaining(reason) });

describe.concurrent('approvals', () => {
  it('gives each decision to its own call, and refuses a repeat', async () => {
    await using receiver = await receiverOf();
    const task = await start(gated(receiver), { script: refunds(1, 2, 3) });
    const [first, second, third] = await requestsOf(task, 3);

    await task.decide(third.id, { action: 'approve', by: 'ops' });
    await eventually(() => expect(paid(receiver)).toEqual([3]));
    expect(await task.decide(third.id, { action: 'approve' })).toEqual(refused('already decided: "approve" by ops'));
    await task.decide(first.id, { action: 'reject', note: 'Too late.' });
    await task.decide(second.id, { action: 'approve' });
    await task.result();
    expect(paid(receiver)).toEqual([3, 2]);
    expect(toldOf(task)).toMatchObject([{ status: 'denied', decision: { note: 'Too late.' } }, {}, {}]);
    expect(await statusesOf(task)).toEqual(['denied', 'ok', 'ok']);
  });

  it('runs once with the edited input, and tells the tool and the model', async () => {
    await using receiver = await receiverOf();
    const tool = gated(receiver, { approval: ({ cents }, { identity }) => `${identity} asks for ${cents}.` });
    const execute = vi.fn(tool.execute);
    const task = await belayer.start(
      { tools: [{ ...tool, execute }], script: refunds(100) },
      { prompt: 'Go.', identity: 'user-7', context: { tenant: 't1' } },
    );

    const request = await decideNext(task, { action: 'approve', by: 'ops', input: { cents: 40 } });
    expect(request).toMatchObject({ taskId: task.id, context: { tenant: 't1' }, reason: 'user-7 asks for 100.' });
    expect((await task.result()).meter.byCause).toEqual({ initial: 1 });
    const decision = { action: 'approve', by: 'ops', edited: true };
    expect(paid(receiver)).toEqual([40]);
    expect(execute.mock.calls[0][1]).toMatchObject({ decision, attempt: 1, cause: 'initial', turn: 1 });
    expect(toldOf(task)).toMatchObject([{ input: { cents: 40 }, decision }]);
  });

  it('asks nobody about an invalid call, and keeps a request open after an invalid edit', async () => {
    await using receiver = await receiverOf();
    const task = await start(gated(receiver), { script: refunds(undefined, 100) });
    const [{ id }] = await requestsOf(task);

    expect(await task.decide(id, { action: 'approve', input: { cents: 'forty' } })).toEqual(refused('cents'));
    expect((await decideNext(task, { action: 'approve' })).id).toBe(id);
    await task.result();
    expect([paid(receiver), await statusesOf(task)]).toEqual([[100], ['invalid', 'ok']]);
  });

  it('looks an edit up again, so that it cannot repeat a declared operation', async () => {
    await using receiver = await receiverOf();
    const tool = gated(receiver, { operation: ({ cents }) => cents, approval: ({ cents }) => cents > 50 });
    const task = await start(tool, { script: calls('refund', { cents: 40 }, { cents: 100 }) });

    await decideNext(task, { action: 'approve', input: { cents: 40 } });
    await task.result();
    expect([paid(receiver), await statusesOf(task)]).toEqual([[40], ['ok', 'recovered']]);
  });

  it('passes an edit in a retry through approval, under a new key', async () => {
    await using receiver = await receiverOf(401);
    const task = await start(gated(receiver, { approval: ({ cents }) => cents > 100 }));

    await decideNext(task, { action: 'retry', input: { cents: 900 } });
    expect(await decideNext(task, { action: 'approve' })).toMatchObject({ kind: 'approval', input: { cents: 900 } });
    expect((await task.result()).meter.byCause).toEqual({ initial: 1, human_retry: 1 });
    expect([paid(receiver), receiver.keys]).toEqual([[100, 900], 'AB']);
  });

  it("tells the model of an edit to a fallback's input", async () => {
    await using first = await receiverOf(401);
    await using second = await receiverOf();
    const task = await start(gated(first, { approval: false, fallback: { ...gated(second), name: 'cheque' } }));

    await decideNext(task, { action: 'approve', input: { cents: 40 } });
    await task.result();
    expect(paid(second)).toEqual([40]);
    expect(toldOf(task)).toMatchObject([{ status: 'ok', fallback: { tool: 'cheque', input: { cents: 40 } } }]);
  });

  it('does not run a call whose approval callback fails, and retries it with its whole input', async () => {
    await using receiver = await receiverOf();
    const approval = vi.fn(() => false).mockRejectedValueOnce(new Response('', { status: 401 }));
    const input = { text: 'x'.repeat(100_000) };
    const task = await start(receiver.tool('refund', 'unsafe', { approval }), { script: calls('refund', input) });

    expect((await task.wait()).pending).toMatchObject([{ observation: { attempts: 0, error: { kind: 'auth' } } }]);
    await decideNext(task, { action: 'retry' });
    await task.result();
    expect(receiver.requests.map(({ json }) => json)).toEqual([input]);
  });

  it('checks a supplied result against outputSchema', async () => {
    await using receiver = await receiverOf('lose');
    const task = await start(gated(receiver, { approval: false, outputSchema: z.object({ id: z.string() }) }));
    const [{ id }] = await requestsOf(task);

    expect(await task.decide(id, { action: 'resolve', data: { id: 7 } })).toEqual(refused('id'));
    await decideNext(task, { action: 'resolve', data: { id: 're_7' } });
    expect((await task.result()).inDoubt).toEqual([]);
    expect(toldOf(task)).toMatchObject([{ success: true, status: 'resolved', data: { id: 're_7' } }]);
  });
});

describe.concurrent('decisions', () => {
  it('refuses each malformed signal with a reason, and takes one with nulls', async () => {
    await using receiver = await receiverOf();
    const task = await start(gated(receiver));
    const [{ id: requestId }] = await requestsOf(task);
    const approve = { requestId, action: 'approve' };
    const wrong = [
      [[], 'must be an object'],
      [['approve'], 'must be an object'],
      [[[approve]], 'must be an object'],
      [[{ action: 'approve' }], '"requestId" must be text'],
      [[{ ...approve, inputs: { cents: 1 } }], '"inputs" is not a field'],
      [[{ ...approve, by: { name: 'ops' } }], '"by" must be text'],
      [[{ ...approve, note: 'x'.repeat(10_001) }], 'at most 10000'],
      [[{ ...approve, input: { pad: 'x'.repeat(600_000) } }], 'the limit is 512 KB'],
      [[{ ...approve, happened: true }], 'can only be false'],
      [[{ ...approve, happened: false }], 'only goes with "retry"'],
      [[{ ...approve, data: 1 }], 'only goes with "resolve"'],
      [[{ requestId, action: 'reject', input: {} }], 'does not go with "reject"'],
      [[{ requestId, action: 'constructor' }], 'takes approve, reject, abort'],
      [[{ requestId: '__proto__', action: 'approve' }], 'is not an open request'],
    ];
    for (const [payload] of wrong) await signal(task, ...payload);
    await signal(task, { ...approve, id: null, by: null, input: null, happened: null });

    await task.result();
    const verdicts = [...wrong.map(([, reason]) => refused(reason)), { outcome: 'accepted' }];
    expect(await eventsOf(task, 'decision')).toMatchObject(verdicts);
    expect(paid(receiver)).toEqual([100]);
  });

  it('lets the first valid one win, however long it takes to judge', async () => {
    await using receiver = await receiverOf();
    let release;
    const slow = new Promise((resolve) => {
      release = resolve;
    });
    const task = await start(gated(receiver), { authorize: (_request, { by }) => (by === 'slow' ? slow : true) });
    const [{ id: requestId }] = await requestsOf(task);

    await signal(task, { requestId, action: 'reject', by: 'slow' });
    await signal(task, { requestId, action: 'approve', by: 'fast' });
    release(true);
    await task.result();
    expect(await eventsOf(task, 'decision')).toMatchObject([{ outcome: 'accepted' }, refused('by slow')]);
    expect(paid(receiver)).toEqual([]);
  });

  it('reports the true verdict of each decision under a reused id', async () => {
    await using receiver = await receiverOf();
    const task = await start(gated(receiver), { script: refunds(1, 2) });
    const [first, second] = await requestsOf(task, 2);
    const decision = { id: 'd1', action: 'approve' };

    expect(await task.decide(first.id, { ...decision, input: {} })).toEqual(refused('cents'));
    expect(await task.decide(first.id, decision)).toEqual({ outcome: 'accepted' });
    expect(await task.decide(second.id, decision)).toEqual(refused('"d1" was already accepted'));
    expect((await task.decide(first.id, { ...decision, action: 'reject' })).outcome).toBe('refused');
    expect(await task.decide(first.id, decision)).toEqual({ outcome: 'accepted' });
    await decideNext(task, { action: 'reject' });
    await task.result();
    expect(paid(receiver)).toEqual([1]);
    expect(await task.decide(second.id, { action: 'approve' })).toEqual(refused('already decided'));
  });

  it('asks authorize about raw signals too, and refuses when it throws', async () => {
    await using receiver = await receiverOf();
    const authorize = ({ input }, { by }, { taskId }) => {
      if (by === 'broken') throw new Error('The directory is down.');
      if (by === 'intern') return `${input.cents} is too much for ${taskId}.`;
      return by === 'lead';
    };
    const task = await start(gated(receiver), { authorize });
    const [{ id: requestId }] = await requestsOf(task);

    for (const by of [undefined, 'intern', 'broken']) await signal(task, { requestId, action: 'approve', by });
    expect(await task.decide(requestId, { action: 'abort', by: 'guest' })).toEqual(refused('guest is not authorized'));
    expect(paid(receiver)).toEqual([]);
    await signal(task, { requestId, action: 'approve', by: 'lead' });
    await task.result();
    expect((await eventsOf(task, 'decision')).slice(0, 3)).toMatchObject([
      refused('not authorized'),
      refused(`100 is too much for ${task.id}.`),
      refused('could not be checked'),
    ]);
    expect(paid(receiver)).toEqual([100]);
  });

  it('takes an approval the instant that its request appears', async () => {
    await using receiver = await receiverOf();
    const task = await start(gated(receiver));

    for await (const { request } of task.events()) {
      if (request) await signal(task, { requestId: request.id, action: 'approve' });
    }
    expect(paid(receiver)).toEqual([100]);
  });

  it('rejects an approval and skips an escalation that expire, and refuses what comes later', async () => {
    await using receiver = await receiverOf('lose');
    const tool = gated(receiver, { approval: ({ cents }) => cents > 50 });
    const task = await start(tool, { requestTimeout: '1s', script: refunds(100, 1) });

    expect(await task.result()).toMatchObject({ state: 'completed', pending: [], inDoubt: [{ callId: '1.1' }] });
    const decision = { action: 'expired' };
    expect(toldOf(task)).toMatchObject([
      { status: 'denied', decision },
      { status: 'outcome_unknown', decision },
    ]);
    const [{ request }] = await eventsOf(task, 'request');
    expect(await task.decide(request.id, { action: 'approve' })).toEqual(refused('has expired'));
    expect(paid(receiver)).toEqual([1]);
  });

  it.each([
    ['its request expires', { requestTimeout: '1s' }, 1],
    ['nobody may be asked', { escalate: false }, 0],
  ])('fails a task whose model cannot be reached when %s', async (_name, agent, requests) => {
    const task = await belayer.start({ script: () => Promise.reject(new Response('', { status: 503 })), ...agent });

    expect(await task.result()).toMatchObject({ state: 'failed', error: { code: 'HTTP_503' } });
    expect(await eventsOf(task, 'request')).toHaveLength(requests);
  });
});
