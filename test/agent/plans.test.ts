import { ToolError } from 'belayer';
import { describe, expect, it } from 'vitest';
import { decideNext, useWorker } from '../support/belayer.js';

const belayer = useWorker();

const tool = (name, execute, more) => ({ name, effect: 'unsafe', inputSchema: { type: 'object' }, execute, ...more });
const echo = tool('echo', (input) => input);
const ref = ($ref) => ({ $ref });

describe.concurrent('plans', () => {
  it('runs steps in order and an inner list in parallel, and gives named results as output', async () => {
    const arrived = [];
    const meet = tool('meet', (input) => {
      const met = new Promise((resolve) => arrived.push(() => resolve(input)));
      if (arrived.length === 2) for (const release of arrived) release();
      return met;
    });
    const plan = [
      { id: 'constructor', tool: 'echo', input: { ids: [7, 8] } },
      [
        { id: 'left', tool: 'meet', input: { deep: [{ id: ref('constructor.ids.1') }] } },
        { tool: 'meet', input: ref('constructor') },
      ],
    ];
    const task = await belayer.start({ tools: [echo, meet] }, { plan });

    const { state, output, meter } = await task.result();
    expect([state, meter.attempts, meter.model.attempts]).toEqual(['completed', 3, 0]);
    expect(Object.entries(output)).toEqual([
      ['constructor', { ids: [7, 8] }],
      ['left', { deep: [{ id: 8 }] }],
    ]);
  });

  it('takes a result for data, even if it looks like a reference', async () => {
    const plan = [
      { id: 'a', tool: 'odd' },
      { id: 'b', tool: 'echo', input: { got: ref('a') } },
    ];
    const task = await belayer.start({ tools: [echo, tool('odd', () => ref('a.x'))] }, { plan });

    expect((await task.result()).output.b).toEqual({ got: ref('a.x') });
  });

  it('refers into, and to the whole of, a result of 5 MB', async () => {
    const rows = Array.from({ length: 50_000 }, (_, id) => ({ id, name: 'é'.repeat(40) }));
    const tools = [tool('export', () => ({ rows })), tool('count', ({ all, one }) => [all.length, one])];
    const plan = [
      { id: 'dump', tool: 'export' },
      { id: 'count', tool: 'count', input: { all: ref('dump.rows'), one: ref('dump.rows.25000.id') } },
    ];
    const task = await belayer.start({ tools }, { plan });

    expect((await task.result()).output.count).toEqual([50_000, 25_000]);
    const [{ stored }] = await task.observations();
    expect(Buffer.from(await task.output(stored.ref)).equals(Buffer.from(JSON.stringify({ rows })))).toBe(true);
  });

  it('gathers small results that together are more than a payload holds', async () => {
    const ids = [...'abcdefghijkl'];
    const page = tool('page', ({ id }) => id.repeat(190_000), { inlineLimit: 200_000 });
    const join = tool('join', ({ pages }) => pages.map((text) => `${text[0]}${text.length}`));
    const plan = [
      ...ids.map((id) => ({ id, tool: 'page', input: { id } })),
      { id: 'all', tool: 'join', input: { pages: ids.map(ref) } },
    ];
    const task = await belayer.start({ tools: [page, join] }, { plan });

    expect((await task.wait()).output.all).toEqual(ids.map((id) => `${id}190000`));
  });

  it('runs nothing if a step names a tool that the agent lacks', async () => {
    const task = await belayer.start({ tools: [echo] }, { plan: [{ tool: 'echo' }, { tool: 'ehco' }] });

    expect(await task.result()).toMatchObject({
      state: 'failed',
      error: { code: 'UNKNOWN_TOOL' },
      meter: { attempts: 0 },
    });
  });

  it('asks a person about a reference that leads nowhere, and goes on with their input', async () => {
    const plan = [
      { id: 'a', tool: 'echo', input: { id: 1 } },
      { id: 'b', tool: 'echo', input: { id: ref('a.length') } },
    ];
    const task = await belayer.start({ tools: [echo] }, { plan });

    const request = await decideNext(task, { action: 'retry', input: { id: 2 } });
    expect(request.reason).toContain('"a.length" leads nowhere');
    expect(await task.result()).toMatchObject({ state: 'completed', output: { b: { id: 2 } } });
  });

  it('takes a decision on a refused step that is nearly as large as a plan may be', async () => {
    const input = { text: 'x'.repeat(1_040_000) };
    const picky = tool('picky', () => 'ran', { inputSchema: { type: 'object', required: ['id'] } });
    const task = await belayer.start({ tools: [picky] }, { plan: [{ id: 'a', tool: 'picky', input }] });

    const { storedInput } = await decideNext(task, { action: 'retry', input: { id: 1, note: 'y'.repeat(100_000) } });
    expect(await task.result()).toMatchObject({ state: 'completed', output: { a: 'ran' } });
    expect(JSON.parse(Buffer.from(await task.output(storedInput.ref)))).toEqual(input);
  });

  it('resolves the references of a refused step again when a person retries it', async () => {
    let checks = 0;
    const checked = tool('checked', (input) => input, { check: () => (++checks === 1 ? 'Not yet.' : undefined) });
    const plan = [
      { id: 'a', tool: 'echo', input: { id: 1 } },
      { id: 'b', tool: 'checked', input: { id: ref('a.id') } },
    ];
    const task = await belayer.start({ tools: [echo, checked] }, { plan });

    expect((await decideNext(task, { action: 'retry' })).input).toEqual({ id: 1 });
    expect((await task.result()).output.b).toEqual({ id: 1 });
  });

  const refuse = () => Promise.reject(new ToolError('No.', { code: 'NO' }));
  it.each([
    ['skipped', tool('second', refuse), 'skip'],
    ['not approved', tool('second', () => 'ran', { approval: true }), 'reject'],
  ])('fails at a step that is %s, keeps what was done, and runs no more', async (_how, second, action) => {
    const plan = [{ id: 'a', tool: 'echo' }, { tool: 'second' }, { tool: 'echo', input: { last: true } }];
    const task = await belayer.start({ tools: [echo, second] }, { plan });

    await decideNext(task, { action });
    expect(await task.result()).toMatchObject({
      state: 'failed',
      error: { message: expect.any(String) },
      output: { a: {} },
      meter: { byTool: { echo: 1 } },
    });
  });

  it('gives a waiting step its observation when it is cancelled', async () => {
    const plan = [{ tool: 'gated' }, { tool: 'echo' }];
    const task = await belayer.start({ tools: [echo, tool('gated', () => 'ran', { approval: true })] }, { plan });
    await task.wait();
    await task.cancel();

    expect(await task.result()).toMatchObject({ state: 'cancelled', pending: [], meter: { attempts: 0 } });
    expect(await task.observations()).toMatchObject([{ tool: 'gated', status: 'cancelled' }]);
  });
});
