import { describe, expect, it, vi } from 'vitest';
import { z } from 'zod';
import { countingTool } from '../scale/support.js';
import { decideNext, useWorker } from '../support/belayer.js';
import { calls, toldOf } from './support.js';

const belayer = useWorker();
const HUGE = 'x'.repeat(3_000_000);
const cyclic = { name: 'loop' };
cyclic.self = cyclic;
const throwing = (thrown) => () => Promise.reject(thrown);

describe.concurrent('a write runs once, and its task goes on', () => {
  it.each([
    ['returns a Date', () => ({ at: new Date(0) }), { data: { at: '1970-01-01T00:00:00.000Z' } }],
    ['returns nothing', () => {}, { status: 'ok', data: null }],
    [
      'returns what JSON lacks',
      () => ({ id: 7n, tags: new Set(['a']), bytes: Buffer.from('hi'), text: 'a\ud800', cyclic }),
      {
        data: {
          id: '7',
          tags: ['a'],
          bytes: 'aGk=',
          text: 'a\ufffd',
          cyclic: { self: expect.stringContaining('Circular') },
        },
      },
    ],
    [
      'returns what cannot be read',
      () => ({ toJSON: () => JSON.parse('{') }),
      { status: 'ok', data: { omitted: expect.any(String) } },
    ],
    [
      "returns axios's responses in a list",
      () => [{ data: 'body', status: 200, config: { headers: { Authorization: 'Bearer secret' } }, request: {} }],
      { data: ['body'] },
    ],
    ['returns 3 MB', () => HUGE, { status: 'ok', stored: { bytes: HUGE.length } }],
    [
      'throws 3 MB',
      throwing(new Error(HUGE)),
      { inDoubt: true, error: { message: expect.stringMatching(/^.{0,1010}$/) } },
    ],
    ['throws nothing', throwing(undefined), { inDoubt: true, error: { kind: 'crash' } }],
  ])('when it %s', async (_name, execute, told) => {
    const { tool, calls: made } = countingTool('write', execute);
    const task = await belayer.start({ escalate: false, tools: [tool], script: calls('write', {}) });

    expect(await task.result()).toMatchObject({ state: 'completed', text: 'Done.' });
    expect(toldOf(task)).toMatchObject([told]);
    expect(made).toHaveLength(1);
  });
});

it.concurrent("gives callbacks and people the context as the agent's schema fills it in", async () => {
  const [approval, execute] = [vi.fn(() => true), vi.fn()];
  const task = await belayer.start(
    {
      contextSchema: z.object({ tenant: z.string(), plan: z.string().default('free') }),
      tools: [countingTool('write', execute, { approval }).tool],
      script: calls('write', {}),
    },
    { prompt: 'Go.', context: { tenant: 't1' } },
  );

  const request = await decideNext(task, { action: 'approve' });
  await task.result();
  const scopes = [request, approval.mock.calls[0][1], execute.mock.calls[0][1]];
  expect(scopes.map(({ context }) => context)).toEqual(Array(3).fill({ tenant: 't1', plan: 'free' }));
});
