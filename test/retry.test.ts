import { getEventListeners, once } from 'node:events';
import { isBuiltin } from 'node:module';
import { executeWithBackoff, ToolError } from 'belayer/retry';
import { build } from 'esbuild';
import { describe, expect, test } from 'vitest';
import { serve } from './support/http.js';

const quick = { initialBackoff: '1ms' };

/** A receiver that gives these replies in turn, and the last one from then on. */
const replying = (...replies) => serve((_, __, count) => replies[Math.min(count, replies.length) - 1]);

const post =
  (server) =>
  ({ idempotencyKey, signal }) =>
    fetch(server.url, { method: 'POST', headers: { 'idempotency-key': idempotencyKey }, signal });

describe.concurrent('executeWithBackoff', () => {
  test('returns the result as it is, in an observation', async () => {
    const data = new Date(0);
    expect(await executeWithBackoff(() => data, { tool: 'clock', input: { zone: 'UTC' } })).toStrictEqual({
      callId: '1.0',
      tool: 'clock',
      input: { zone: 'UTC' },
      success: true,
      status: 'ok',
      attempts: 1,
      inDoubt: false,
      data,
    });
  });

  test('sends an idempotent write three times under one key, then reports the doubt', async () => {
    await using server = await replying({ status: 503 });
    const observation = await executeWithBackoff(post(server), { ...quick, effect: 'idempotent', idempotencyKey: 'k' });
    expect(server.requests.map(({ key }) => key)).toEqual(['k', 'k', 'k']);
    expect(observation).toMatchObject({ status: 'retry_exhausted', attempts: 3, inDoubt: true });
    expect(observation.error).toMatchObject({ kind: 'server_error', code: 'HTTP_503' });
  });

  test('gives each call its own key', async () => {
    const key = async () => (await executeWithBackoff(({ idempotencyKey }) => idempotencyKey)).data;
    expect(await key()).not.toBe(await key());
  });

  test('by default does not repeat a write whose reply was lost, whatever retryIf says', async () => {
    await using server = await serve((_, response) => void response.destroy());
    const observation = await executeWithBackoff(post(server), { ...quick, retryIf: () => true });
    expect(server.requests).toHaveLength(1);
    expect(observation).toMatchObject({ status: 'outcome_unknown', inDoubt: true, error: { kind: 'network' } });
    expect(observation.error.suggestedFix).toContain("effect: 'read' or 'idempotent'");
  });

  test('retries an unsafe write that was throttled, and not before the receiver allows', async () => {
    await using server = await replying({ status: 429, headers: { 'retry-after-ms': '150' } }, { body: { id: 7 } });
    const reports = [];
    const { data } = await executeWithBackoff(post(server), { ...quick, onAttempt: (report) => reports.push(report) });
    expect(await data.json()).toEqual({ id: 7 });
    expect(server.requests[1].at - server.requests[0].at).toBeGreaterThanOrEqual(150);
    expect(reports).toMatchObject([
      { attempt: 1, cause: 'initial', error: { code: 'HTTP_429' }, inDoubt: false },
      { attempt: 2, cause: 'rate_limit', inDoubt: false },
    ]);
  });

  test.each([
    ['read', [500, 500, 500], 'retry_exhausted', false],
    ['idempotent', [500, 200], 'ok', false],
    ['idempotent', [500, 401], 'failed', true],
    ['idempotent', [404], 'failed', false],
    ['unsafe', [429, 429, 429], 'retry_exhausted', false],
    ['unsafe', [429, 500], 'outcome_unknown', true],
  ])('a call that is %s and meets %j ends %s', async (effect, statuses, status, inDoubt) => {
    await using server = await replying(...statuses.map((status) => ({ status })));
    const observation = await executeWithBackoff(post(server), { ...quick, effect });
    expect(observation).toMatchObject({ status, inDoubt, attempts: statuses.length });
    expect(server.requests).toHaveLength(statuses.length);
  });

  test.each([
    ['read', 1],
    ['idempotent', 3],
    ['unsafe', 1],
  ])('a crash of a call that is %s gets %i attempts', async (effect, attempts) => {
    const crash = () => {
      throw null;
    };
    expect(await executeWithBackoff(crash, { ...quick, effect })).toMatchObject({ attempts, error: { kind: 'crash' } });
  });

  test('grows the wait up to its ceiling', async () => {
    const waits = [];
    await executeWithBackoff(() => Promise.reject(new ToolError('Busy.', { retryable: true })), {
      maxAttempts: 5,
      initialBackoff: '2ms',
      maxBackoff: '10ms',
      jitter: 0,
      onAttempt: ({ waitMs }) => waits.push(waitMs),
    });
    expect(waits).toEqual([2, 4, 8, 10, undefined]);
  });

  test('gives up at once when the receiver asks for more time than is left', async () => {
    await using server = await replying({ status: 429, headers: { 'retry-after': '999999' } });
    expect(await executeWithBackoff(post(server))).toMatchObject({ status: 'retry_exhausted', attempts: 1 });
  });

  test('does not resend a key that the receiver will have forgotten', async () => {
    await using server = await replying({ status: 503, headers: { 'retry-after': '120' } });
    const observation = await executeWithBackoff(post(server), { effect: 'idempotent', keyLifetime: '1m' });
    expect(observation).toMatchObject({ status: 'outcome_unknown', attempts: 1 });
  });

  test('lets retryIf overrule the classifier and the receiver', async () => {
    await using server = await replying({ status: 404, headers: { 'x-should-retry': 'false' } }, { status: 429 });
    const retryIf = async ({ httpStatus }) => httpStatus === 404;
    expect(await executeWithBackoff(post(server), { ...quick, retryIf })).toMatchObject({
      status: 'failed',
      attempts: 2,
    });
  });

  test('times out a function that ignores its signal, and aborts that signal', async () => {
    const signals = [];
    const hang = ({ signal }) => new Promise(() => signals.push(signal));
    const observation = await executeWithBackoff(hang, { ...quick, effect: 'read', timeout: '5ms' });
    expect(observation).toMatchObject({ tool: 'hang', status: 'retry_exhausted', error: { kind: 'timeout' } });
    expect(signals.map(({ aborted }) => aborted)).toEqual([true, true, true]);
  });

  test('runs nothing once cancelled', async () => {
    const observation = await executeWithBackoff(() => 'ran', { signal: AbortSignal.abort() });
    expect(observation).toMatchObject({ status: 'cancelled', attempts: 0, inDoubt: false });
  });

  test('leaves a write that is cancelled under way in doubt', async () => {
    const controller = new AbortController();
    await using server = await serve(() => controller.abort());
    const observation = await executeWithBackoff(post(server), { signal: controller.signal });
    expect(observation).toMatchObject({ status: 'cancelled', attempts: 1, inDoubt: true });
  });

  test('stops waiting when cancelled, and leaves no listener on the signal', async () => {
    const controller = new AbortController();
    const observation = await executeWithBackoff(() => Promise.reject(new ToolError('Later.', { retryAfter: '10m' })), {
      signal: controller.signal,
      onAttempt: () => setImmediate(() => controller.abort()),
    });
    expect(observation).toMatchObject({ status: 'cancelled', attempts: 1, inDoubt: false });
    expect(getEventListeners(controller.signal, 'abort')).toEqual([]);
  });

  test('keeps the result, and warns, when onAttempt throws', async () => {
    const warned = once(process, 'warning');
    const { data } = await executeWithBackoff(() => 7, { onAttempt: () => Promise.reject(new Error('No logger.')) });
    expect(data).toBe(7);
    expect((await warned)[0].message).toContain('onAttempt threw');
  });

  test.each([
    [{ maxAttempts: 0 }, 'maxAttempts must be a positive integer, got 0.'],
    [{ effect: 'write' }, `effect must be 'read', 'idempotent' or 'unsafe', got "write".`],
    [{ timeout: 5000 }, 'timeout must be a duration with a unit'],
    [{ timeout: '0s' }, 'timeout must be longer than zero'],
    [{ idempotencyKey: '' }, 'idempotencyKey must be a non-empty string'],
    [{ signal: {} }, 'signal must be an AbortSignal'],
    [{ retries: 3 }, /an option must be one of maxAttempts, .* got "retries"/],
  ])('refuses %j before anything runs', async (options, message) => {
    let runs = 0;
    await expect(executeWithBackoff(() => runs++, options)).rejects.toThrow(message);
    expect(runs).toBe(0);
  });
});

test('belayer/retry imports no package', async () => {
  const { metafile } = await build({
    entryPoints: ['src/retry.ts'],
    bundle: true,
    platform: 'node',
    format: 'esm',
    packages: 'external',
    metafile: true,
    write: false,
  });
  const imports = Object.values(metafile.inputs).flatMap(({ imports }) => imports);
  expect(Object.keys(metafile.inputs)).toContain('activities/failure/classify.ts');
  expect(imports.filter(({ external, path }) => external && !isBuiltin(path))).toEqual([]);
});
