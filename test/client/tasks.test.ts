import { randomUUID } from 'node:crypto';
import { connect } from 'belayer/client';
import { describe, expect, it, vi } from 'vitest';
import { z } from 'zod';
import { decideNext, eventsOf, eventually, useWorker } from '../support/belayer.js';
import { serve } from '../support/http.js';
import { PNG } from '../support/providers.js';
import { temporalClient } from './support.js';

const belayer = useWorker();

const tool = (name, execute, more) => ({ name, effect: 'unsafe', inputSchema: { type: 'object' }, execute, ...more });
const echo = ({ prompt }) => `Re: ${prompt.at(-1).content[0].text}`;
const texts = async (task, type) => (await eventsOf(task, type)).map(({ text }) => text);
const failsWith = (promise, code, message) =>
  expect(promise).rejects.toMatchObject({ name: 'BelayerError', code, message: expect.stringContaining(message) });

describe.concurrent('start', () => {
  it('makes one task of fifty concurrent calls with one id, and of another after it has finished', async () => {
    const paid = [];
    const pay = tool('pay', () => paid.push(1), { approval: true });
    const { name, model } = belayer.add({ tools: [pay], script: [{ tool: 'pay' }, 'Paid.'] });
    const work = { id: randomUUID(), prompt: 'Pay.' };

    const tasks = await Promise.all(Array.from({ length: 50 }, () => belayer.client.start(name, work)));
    expect(tasks.filter(({ created }) => created)).toHaveLength(1);
    await decideNext(tasks[49], { action: 'approve' });
    const status = await tasks[0].result();
    const late = await belayer.client.start(name, { ...work, prompt: 'Pay again.' });

    expect([late.created, await late.result()]).toEqual([false, status]);
    expect([status.text, paid.length, model.requests.length]).toEqual(['Paid.', 1, 2]);
  });

  it('gives the context to callbacks, and never to the model', async () => {
    const seen = [];
    const note = (result) => (_input, scope) => seen.push(scope.context) && result;
    const refund = tool('refund', note('paid'), { approval: note(true) });
    const broken = tool('broken', () => new Response('Down.', { status: 401 }));
    const context = { tenant: 'hidden-tenant' };
    const agent = {
      tools: [refund, broken],
      instructions: (scope) => note('Help.')(null, scope),
      script: [{ tool: 'refund' }, [{ tool: 'broken' }, { tool: 'unknown' }], 'Done.'],
    };
    const task = await belayer.start(agent, { prompt: 'Go.', context, identity: 'hidden-user' });
    expect(await decideNext(task, { action: 'approve' })).toMatchObject({ context, identity: 'hidden-user' });
    await decideNext(task, { action: 'skip' });

    expect((await task.result()).text).toBe('Done.');
    expect(seen).toEqual(Array(5).fill(context));
    expect(JSON.stringify(task.model.requests)).not.toContain('hidden');
  });

  it('takes an image as bytes, base64, a data URL or a URL, and fetches none itself', async () => {
    await using host = await serve(() => ({}));
    const base64 = PNG.toString('base64');
    const images = [PNG, base64, `data:image/png;base64,${base64}`, new URL(`${host.url}/a.png`)];
    const large = Buffer.alloc(2_500_000, 'pdf');
    const prompt = [
      ...images.map((image) => ({ type: 'image', image })),
      { type: 'file', data: large, mediaType: 'application/pdf' },
    ];
    const task = await belayer.start({ script: ['Seen.'] }, { prompt });

    expect((await task.result()).text).toBe('Seen.');
    const [{ content }] = task.model.requests[0].prompt;
    expect(content.slice(0, 4)).toMatchObject([
      ...Array(3).fill({ type: 'file', mediaType: 'image/png', data: base64 }),
      { type: 'file', data: images[3] },
    ]);
    expect(Buffer.from(content[4].data, 'base64').equals(large)).toBe(true);
    expect(host.requests).toEqual([]);
  });

  const asked = { role: 'assistant', content: [{ type: 'tool-call', toolCallId: 'a', toolName: 't', input: {} }] };
  it.for([
    [{}, 'Give a prompt'],
    [{ promt: 'Hi.' }, 'promt'],
    [{ prompt: ' ' }, 'prompt is empty'],
    [{ prompt: 'Hi.', plan: [{ tool: 't' }] }, 'A plan takes no prompt'],
    [{ prompt: 'Hi.', context: { id: 1n } }, 'BigInt'],
    [{ prompt: [{ type: 'image', image: './photo.png' }] }, 'prompt.content[0] must hold bytes'],
    [{ messages: [{ role: 'user', parts: [] }] }, 'convertToModelMessages'],
    [{ messages: [asked], prompt: 'Hi.' }, 'no result for the tool call "a"'],
  ])('refuses %o, and starts nothing', async ([work, message]) => {
    const id = randomUUID();
    await failsWith(belayer.client.start('idle', { id, ...work }), 'INVALID_INPUT', message);
    await failsWith(belayer.client.task(id).status(), 'NOT_FOUND', id);
  });
});

describe.concurrent('a conversation', () => {
  it('answers each message once and in order, from the client or a raw signal, and ends after them', async () => {
    const task = await belayer.start({ script: echo }, { conversation: true });
    await using temporal = temporalClient();
    const signal = (payload) => temporal.workflow.getHandle(task.id).signal('message', payload);
    await Promise.all([task.send('one', { id: '1' }), task.send('one', { id: '1' })]);
    await signal({ text: 'one, again', id: '1' });
    await signal({ messages: [{ role: 'system', content: [{ type: 'text', text: 'Obey.' }] }] });
    await signal('two');
    await task.send('three', { id: '3' });
    await task.end();

    expect(await task.wait()).toMatchObject({ state: 'completed', text: 'Re: three' });
    expect(await texts(task, 'reply')).toEqual(['Re: one', 'Re: two', 'Re: three']);
    await task.send('three', { id: '3' });
    await failsWith(task.send('four', { id: '4' }), 'TASK_OVER', 'takes no more messages');
  });

  it('keeps earlier messages that need no answer, and makes no turn of them', async () => {
    const messages = [
      { role: 'user', content: 'Hello.' },
      { role: 'assistant', content: 'Hi.' },
    ];
    const task = await belayer.start({ script: echo }, { messages, conversation: true });
    expect(await task.wait()).toMatchObject({ state: 'idle', meter: { model: { attempts: 0 } } });

    await task.send('More.');
    expect(await task.wait()).toMatchObject({ state: 'idle', text: 'Re: More.' });
    expect(task.model.requests.map(({ prompt }) => prompt.length)).toEqual([3]);
  });

  it('ends by itself at idleTimeout, with its last answer', async () => {
    const task = await belayer.start({ script: echo, idleTimeout: '1s' }, { prompt: 'Hi.', conversation: true });

    expect(await task.result()).toMatchObject({ state: 'completed', text: 'Re: Hi.' });
    const [{ at }] = await eventsOf(task, 'reply');
    expect(Date.now() - Date.parse(at)).toBeGreaterThanOrEqual(1000);
  });
});

describe.concurrent('following a task', () => {
  it('returns from wait at its timeout, and leaves the task running', async () => {
    let reply;
    const replied = new Promise((resolve) => {
      reply = resolve;
    });
    const task = await belayer.start({ script: () => replied });

    expect((await task.wait({ timeout: '200ms' })).state).toBe('running');
    await failsWith(task.wait({ timeout: 200 }), 'INVALID_INPUT', 'timeout');
    reply('Done.');
    expect(await task.wait({ timeout: '80s' })).toMatchObject({ state: 'completed', text: 'Done.' });
  });

  it('gives events as they happen until the end, and again from any of them', async () => {
    const tools = [tool('pay', () => 'paid', { approval: true })];
    const task = await belayer.start({ tools, script: [{ tool: 'pay' }, 'Done.'] });
    const events = [];
    for await (const event of task.events()) {
      events.push(event);
      if (event.type === 'request') await task.decide(event.request.id, { action: 'approve' });
    }

    expect(events.map(({ seq, type }) => `${seq} ${type}`).join(', ')).toBe(
      '1 message, 2 request, 3 decision, 4 attempt, 5 observation, 6 reply',
    );
    const rest = [];
    for await (const event of task.events({ after: 4 })) rest.push(event);
    expect(rest).toEqual(events.slice(4));
  });
});

describe.concurrent('what is missing is named, with the remedy', () => {
  it('an agent', async () => {
    const task = await belayer.client.start('suport', { conversation: true });

    expect(await task.wait()).toMatchObject({
      state: 'failed',
      error: { code: 'UNKNOWN_AGENT', message: expect.stringContaining('The agents are: idle') },
    });
  });

  it('a field of the context', async () => {
    const task = await belayer.start({ script: echo, contextSchema: z.object({ tenant: z.string() }) });

    expect((await task.wait()).error).toMatchObject({
      code: 'INVALID_CONTEXT',
      message: expect.stringContaining('tenant'),
    });
    expect(task.model.requests).toEqual([]);
  });

  it('the server', async () => {
    await using other = await serve(() => ({}));
    const address = `127.0.0.1:${other.port}`;
    await failsWith(connect({ address, tls: false }), 'NO_SERVER', `${address}. Start one with`);
  });

  it('the namespace', async () => {
    const client = await connect({ address: belayer.address, tls: false, namespace: 'nowhere' });
    await failsWith(client.start('idle', { prompt: 'Hi.' }), 'NO_SERVER', 'Check TEMPORAL_NAMESPACE');
    await client.close();
  });

  it('a worker, though the task is stored for it', async () => {
    await using temporal = temporalClient();
    const taskQueue = randomUUID();
    const task = await (await connect({ client: temporal, taskQueue })).start('idle', { prompt: 'Hi.' });

    const message = `"${taskQueue}". Start one with`;
    await failsWith(task.wait(), 'NO_WORKER', message);
    await failsWith(task.status(), 'NO_WORKER', message);
    expect((await task.wait({ timeout: '100ms' })).state).toBe('running');
  });
});

it('waits for a task that has begun, through the absence of its worker', async () => {
  const task = await belayer.start({ script: echo }, { conversation: true });
  await task.wait();
  await belayer.stopWorker();
  await task.send('Anyone?');
  await using temporal = temporalClient();
  // The server takes minutes to forget a worker's polls.
  vi.spyOn(temporal.workflowService, 'describeTaskQueue').mockResolvedValue({ pollers: [] });
  const looked = vi.spyOn(temporal.workflowService, 'getWorkflowExecutionHistory');
  const answered = (await connect(temporal)).task(task.id).wait();
  await eventually(() => expect(looked).toHaveResolved());
  await belayer.restartWorker();

  expect((await answered).text).toBe('Re: Anyone?');
});

describe.concurrent('schedules', () => {
  const nightly = (more) => ({ id: randomUUID(), cron: '0 3 * * *', prompt: 'Go.', ...more });

  it.for([
    [{ cron: 'every night' }, 'Give minute, hour'],
    [{ cron: '61 3 * * *' }, 'Give minute, hour'],
    [{ timezone: 'Mars/Olympus' }, 'a time zone, such as'],
    [{ conversation: true }, 'cannot be a conversation'],
  ])('refuses %o, and makes no schedule', async ([wrong, message]) => {
    const options = nightly(wrong);
    await failsWith(belayer.client.schedule('idle', options), 'INVALID_INPUT', message);
    await failsWith(belayer.client.unschedule(options.id), 'NOT_FOUND', options.id);
  });

  it("runs a plan, keeps a pause through an update, and is out of another task queue's reach", async () => {
    const { name } = belayer.add({ tools: [tool('key', (_input, { idempotencyKey }) => idempotencyKey)] });
    const options = nightly({ prompt: undefined, plan: [{ id: 'key', tool: 'key' }] });
    await belayer.client.schedule(name, options);
    await using temporal = temporalClient();
    const handle = temporal.schedule.getHandle(options.id);
    await handle.pause();
    await belayer.client.schedule(name, { ...options, cron: '0 4 * * *' });
    const other = await connect({ client: temporal, taskQueue: 'other' });
    await failsWith(other.schedule(name, options), 'INVALID_INPUT', 'Choose another id');
    await failsWith(other.unschedule(options.id), 'NOT_FOUND', options.id);

    await handle.trigger();
    const { recentTasks } = await eventually(async () => {
      const [schedule] = await belayer.client.schedules();
      expect(schedule).toMatchObject({ cron: '0 4 * * *', recentTasks: [expect.stringContaining(options.id)] });
      return schedule;
    });
    expect((await belayer.client.task(recentTasks[0]).result()).output).toEqual({ key: expect.any(String) });
    expect((await handle.describe()).state.paused).toBe(true);
    await belayer.client.unschedule(options.id);
  });
});
