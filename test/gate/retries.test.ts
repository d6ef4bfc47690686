import { ToolError } from 'belayer';
import { describe, expect, it } from 'vitest';
import { decideNext, eventsOf, httpTool, requestsOf, useWorker } from '../support/belayer.js';
import { serve } from '../support/http.js';

const belayer = useWorker();
const callOnce = (tool, input = {}) => [{ tool, input }, 'Done.'];

describe.concurrent('retries', () => {
  it('retries a transient failure under one key, and meters each attempt by its cause', async () => {
    const replies = [{ status: 503 }, { status: 429 }, { body: { id: 7 } }];
    await using receiver = await serve((_request, _response, count) => replies[count - 1]);
    const tools = [httpTool('pay', 'idempotent', receiver.url)];
    const task = await belayer.start({ tools, script: callOnce('pay') }, { prompt: 'Pay.', identity: 'user-7' });

    expect(await task.result()).toMatchObject({
      state: 'completed',
      text: 'Done.',
      inDoubt: [],
      meter: {
        attempts: 3,
        byCause: { initial: 1, server_error: 1, rate_limit: 1 },
        byTool: { pay: 3 },
        tools: { pay: { firstAttempts: 1, firstFailures: { server_error: 1 } } },
        model: { attempts: 2 },
        identity: 'user-7',
      },
    });
    expect(new Set(receiver.requests.map(({ key }) => key)).size).toBe(1);
    expect(await task.observations()).toEqual([
      {
        callId: '1.0',
        tool: 'pay',
        input: {},
        success: true,
        status: 'ok',
        attempts: 3,
        inDoubt: false,
        data: { id: 7 },
      },
    ]);
  });

  it('asks a person after three attempts, and a plain retry keeps the key', async () => {
    await using receiver = await serve((_request, _response, count) => ({ status: count <= 3 ? 503 : 200 }));
    const task = await belayer.start({ tools: [httpTool('pay', 'idempotent', receiver.url)], script: callOnce('pay') });

    const request = await decideNext(task, { action: 'retry', by: 'ops' });
    expect(request).toMatchObject({
      kind: 'escalation',
      plainRetry: true,
      observation: { status: 'retry_exhausted', attempts: 3, inDoubt: true, error: { code: 'HTTP_503' } },
    });
    expect((await task.result()).meter.byCause).toEqual({ initial: 1, server_error: 2, human_retry: 1 });
    expect(new Set(receiver.requests.map(({ key }) => key)).size).toBe(1);
  });

  it('never cuts a wait hint short', async () => {
    const limited = { status: 429, headers: { 'retry-after': '3' } };
    await using receiver = await serve((_request, _response, count) => (count === 1 ? limited : {}));
    const task = await belayer.start({ tools: [httpTool('mail', 'unsafe', receiver.url)], script: callOnce('mail') });

    await task.result();
    const [first, second] = receiver.requests;
    expect(second.at - first.at).toBeGreaterThanOrEqual(3000);
  });

  it.each([
    ['a hint past maxElapsed', { status: 429, headers: { 'retry-after': '999999' } }, 'retry_exhausted', 'rate_limit'],
    ['used-up credit', { status: 429, body: { error: { type: 'insufficient_quota' } } }, 'failed', 'quota'],
    ['a refused credential', { status: 401 }, 'failed', 'auth'],
  ])('goes to a person after one attempt on %s', async (_name, reply, status, kind) => {
    await using receiver = await serve(() => reply);
    const task = await belayer.start({ tools: [httpTool('mail', 'unsafe', receiver.url)], script: callOnce('mail') });

    const request = await decideNext(task, { action: 'skip', note: 'Not today.' });
    expect(request.observation).toMatchObject({ status, inDoubt: false, error: { kind } });
    await task.result();
    expect(receiver.requests).toHaveLength(1);
    expect(task.model.requests[1].prompt.at(-1).content[0].output.value).toMatchObject({
      success: false,
      decision: { action: 'skip', note: 'Not today.' },
    });
  });

  it.each([
    ['a rejection', new ToolError('No such order.', { code: 'NO_ORDER' }), 'rejected'],
    ['a crash', new RangeError('Oops'), 'crash'],
  ])('tells the model of %s, and asks nobody', async (_name, error, kind) => {
    const execute = () => Promise.reject(error);
    const task = await belayer.start({ tools: [httpTool('look', 'read', '', { execute })], script: callOnce('look') });

    expect(await task.wait()).toMatchObject({ state: 'completed', meter: { attempts: 1 } });
    expect(await task.observations()).toMatchObject([
      { status: 'failed', error: { kind, message: expect.stringContaining(error.message) } },
    ]);
  });

  it('lets retryIf decide what is transient, but never what is safe', async () => {
    await using missing = await serve(() => ({ status: 404 }));
    await using broken = await serve(() => ({ status: 500 }));
    const retry = { retryIf: () => true };
    const task = await belayer.start({
      escalate: false,
      tools: [httpTool('find', 'read', missing.url, { retry }), httpTool('mail', 'unsafe', broken.url, { retry })],
      script: [[{ tool: 'find' }, { tool: 'mail' }], 'Done.'],
    });

    await task.result();
    expect([missing.requests.length, broken.requests.length]).toEqual([3, 1]);
  });

  it('shares the retry budget exactly among parallel calls', async () => {
    await using receiver = await serve(() => ({ status: 429 }));
    const calls = Array.from({ length: 6 }, (_, n) => ({ tool: 'find', input: { n } }));
    const task = await belayer.start({
      escalate: false,
      retryBudget: 5,
      tools: [httpTool('find', 'read', receiver.url)],
      script: [calls, 'Done.'],
    });

    expect((await task.result()).meter.byCause).toEqual({ initial: 6, rate_limit: 5 });
    expect(receiver.requests).toHaveLength(11);
    expect((await task.observations()).map(({ status }) => status)).toContain('budget_exhausted');
  });

  it('spends no budget on a retry that doubt forbids, nor on one that a person asks for', async () => {
    await using lost = await serve((_request, response) => void response.destroy());
    await using busy = await serve((_request, _response, count) => ({ status: count <= 3 ? 429 : 200 }));
    const retry = { maxAttempts: 9 };
    const task = await belayer.start({
      retryBudget: 2,
      tools: [httpTool('mail', 'unsafe', lost.url), httpTool('find', 'read', busy.url, { retry })],
      script: [[{ tool: 'mail' }, { tool: 'find' }], 'Done.'],
    });

    const { mail, find } = Object.fromEntries((await requestsOf(task, 2)).map((request) => [request.tool, request]));
    expect(find.observation).toMatchObject({ status: 'budget_exhausted', attempts: 3 });
    await task.decide(mail.id, { action: 'skip' });
    await task.decide(find.id, { action: 'retry' });
    expect((await task.result()).meter.byCause).toEqual({ initial: 2, rate_limit: 2, human_retry: 1 });
    expect([lost.requests.length, busy.requests.length]).toEqual([1, 4]);
  });
});

describe.concurrent('fallbacks', () => {
  it('falls back with mapped input, and keeps a hidden auth failure in the status', async () => {
    await using live = await serve(() => ({ status: 401 }));
    await using cache = await serve(({ json }) => ({ body: { for: json.key } }));
    const fallback = { tool: httpTool('cached', 'read', cache.url), input: ({ id }) => ({ key: id }) };
    const task = await belayer.start({
      tools: [httpTool('find', 'read', live.url, { fallback })],
      script: callOnce('find', { id: 4 }),
    });

    expect(await task.result()).toMatchObject({
      warnings: [{ tool: 'find', fallback: 'cached', error: { kind: 'auth' } }],
      meter: { byCause: { initial: 1, fallback: 1 }, byTool: { find: 1, cached: 1 } },
    });
    expect(await task.observations()).toMatchObject([
      { tool: 'find', status: 'ok', data: { for: 4 }, fallback: { tool: 'cached' } },
    ]);
  });

  it("goes on as the first tool's failure when the fallback fails, with both errors", async () => {
    await using first = await serve(() => ({ status: 429 }));
    await using second = await serve(() => ({ status: 404 }));
    const fallback = httpTool('backup', 'unsafe', second.url, { approval: true });
    const task = await belayer.start({
      tools: [httpTool('mail', 'unsafe', first.url, { fallback })],
      script: callOnce('mail'),
    });

    expect(await decideNext(task, { action: 'approve' })).toMatchObject({ kind: 'approval', tool: 'backup' });
    expect((await decideNext(task, { action: 'skip' })).observation).toMatchObject({
      status: 'retry_exhausted',
      error: { code: 'HTTP_429' },
      fallback: { tool: 'backup', error: { code: 'HTTP_404' } },
    });
    expect([first.requests.length, second.requests.length]).toEqual([3, 1]);
  });

  it('runs no fallback while the first tool is in doubt', async () => {
    await using first = await serve((_request, _response, count) => ({ status: count === 1 ? 500 : 401 }));
    await using second = await serve(() => ({}));
    const fallback = httpTool('backup', 'idempotent', second.url);
    const task = await belayer.start({
      tools: [httpTool('pay', 'idempotent', first.url, { fallback })],
      script: callOnce('pay'),
    });

    expect((await task.wait()).pending).toMatchObject([{ observation: { inDoubt: true, error: { kind: 'auth' } } }]);
    expect(second.requests).toEqual([]);
    expect(await eventsOf(task, 'fallback')).toEqual([]);
  });

  it("holds a fallback's doubt against the original operation, and against a direct call", async () => {
    await using first = await serve(() => ({ status: 401 }));
    await using second = await serve((_request, response) => void response.destroy());
    const backup = httpTool('backup', 'unsafe', second.url);
    const task = await belayer.start({
      escalate: false,
      tools: [httpTool('mail', 'unsafe', first.url, { fallback: backup }), backup],
      script: [{ tool: 'mail' }, { tool: 'mail' }, { tool: 'backup' }, 'Done.'],
    });

    expect((await task.result()).inDoubt).toMatchObject([{ tool: 'mail' }]);
    expect((await task.observations()).map(({ status }) => status)).toEqual([
      'outcome_unknown',
      'outcome_unknown',
      'conflict',
    ]);
    expect([first.requests.length, second.requests.length]).toEqual([1, 1]);
  });
});
