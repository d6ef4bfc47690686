/** `belayer/testing`, as an app's own suite would use it. */
import { defineAgent, defineApp, defineTool } from 'belayer';
import { scriptedModel, startTestApp, withFaults } from 'belayer/testing';
import { describe, expect, it } from 'vitest';
import { z } from 'zod';
import { eventsOf, useWorker } from '../support/belayer.js';

function payments() {
  const refunds = new Map();
  const requests = [];
  const refund = defineTool({
    name: 'refund',
    inputSchema: z.object({ orderId: z.string() }),
    effect: 'idempotent',
    execute({ orderId }, { idempotencyKey }) {
      requests.push(orderId);
      return refunds.set(idempotencyKey, { orderId }).get(idempotencyKey);
    },
  });
  return { refund, refunds, requests };
}

it.concurrent('shows in ten lines, on a throwaway server, that a refund survives a lost reply', async () => {
  const { refund, refunds, requests } = payments();
  const model = scriptedModel([{ tool: 'refund', input: { orderId: 'A-1' } }, 'Refunded.']);
  const support = defineAgent({ name: 'support', model, tools: [withFaults(refund, ['lose_reply'])] });
  await using app = await startTestApp(defineApp({ agents: [support] }));

  const task = await app.client.start('support', { prompt: 'Refund A-1.' });

  expect(await task.wait()).toMatchObject({ state: 'completed', text: 'Refunded.', meter: { attempts: 2 } });
  expect([requests.length, refunds.size]).toEqual([2, 1]);
});

describe.concurrent('on a shared worker', () => {
  const belayer = useWorker();
  const script = [{ tool: 'refund', input: { orderId: 'A-1' } }, 'Done.'];

  it.each([
    ['fail', 'network', 1, 'ok'],
    ['rate_limit', 'rate_limit', 1, 'ok'],
    ['lose_reply', 'network', 1, 'outcome_unknown'],
    ['hang', 'timeout', 0, 'outcome_unknown'],
  ])('puts the fault %s on an unsafe tool', async (fault, kind, runs, status) => {
    const { refund, requests } = payments();
    const tools = [withFaults({ ...refund, effect: 'unsafe', timeout: '1s' }, [fault])];
    const task = await belayer.start({ escalate: false, tools, script });

    expect((await task.result()).meter.tools.refund.firstFailures).toEqual({ [kind]: 1 });
    expect(await task.observations()).toMatchObject([{ status }]);
    expect(requests).toHaveLength(runs);
  });

  it('gives one fault to each attempt, in order, and waits out a hint', async () => {
    const { refund, requests } = payments();
    const tools = [withFaults(refund, ['ok', { rateLimit: '300ms' }, 'fail'])];
    const task = await belayer.start({ tools, script: [script[0], ...script] });

    await task.result();
    const attempts = await eventsOf(task, 'attempt');
    expect(attempts.map(({ error }) => error?.code)).toEqual([undefined, 'HTTP_429', 'ECONNREFUSED', undefined]);
    expect(Date.parse(attempts[2].at) - Date.parse(attempts[1].at)).toBeGreaterThanOrEqual(300);
    expect(requests).toHaveLength(2);
  });

  it('lets a script read what the model was told', async () => {
    const answer = ({ results: [{ data }] }) => `Refunded ${data.orderId}.`;
    const task = await belayer.start({ tools: [payments().refund], script: [script[0], answer] });

    expect((await task.result()).text).toBe('Refunded A-1.');
    expect(task.model.requests.map(({ tools }) => tools[0].name)).toEqual(['refund', 'refund']);
  });

  it('says so when a script runs out', async () => {
    const task = await belayer.start({ tools: [payments().refund], script: [script[0]] });

    expect((await task.wait()).pending).toMatchObject([{ reason: expect.stringContaining('The script has 1 repl') }]);
  });
});

it.each([
  [['lost'], 'a fault must be ok, fail, lose_reply, hang, rate_limit or { rateLimit }'],
  [[{ rateLimit: 2 }], 'rateLimit must be a duration'],
  ['hang', 'faults must be a list'],
])('refuses the faults %j at once', (faults, message) => {
  expect(() => withFaults(payments().refund, faults)).toThrow(message);
});
