import { createAnthropic } from '@ai-sdk/anthropic';
import { createOpenAI } from '@ai-sdk/openai';
import { createAnthropic as createAnthropic4 } from 'anthropic-v4';
import { defineTool } from 'belayer';
import { createOpenAI as createOpenAI4 } from 'openai-v4';
import { describe, expect, it } from 'vitest';
import { z } from 'zod';
import { decideNext, eventsOf, useWorker } from '../support/belayer.js';
import { PNG, serveModel } from '../support/providers.js';

const belayer = useWorker();

const PROVIDERS = [
  ['OpenAI chat, ai 6', (settings) => createOpenAI(settings).chat('gpt-5')],
  ['OpenAI chat, ai 7', (settings) => createOpenAI4(settings).chat('gpt-5')],
  ['OpenAI responses, ai 6', (settings) => createOpenAI(settings).responses('gpt-5')],
  ['OpenAI responses, ai 7', (settings) => createOpenAI4(settings).responses('gpt-5')],
  ['Anthropic, ai 6', (settings) => createAnthropic(settings)('claude-sonnet-4-5')],
  ['Anthropic, ai 7', (settings) => createAnthropic4(settings)('claude-sonnet-4-5')],
];
const KEY = 'sk-test-0123456789abcdefghij';
const providerOptions = { openai: { store: false }, anthropic: { thinking: { type: 'enabled', budgetTokens: 1024 } } };

function agentOn(server, create, options = {}) {
  const ran = [];
  const execute = (input) => {
    ran.push(input);
    return { found: input.order ?? 'all' };
  };
  const lookup = defineTool({ name: 'lookup', effect: 'read', inputSchema: { type: 'object' }, execute });
  const model = create({ baseURL: server.url, apiKey: KEY });
  return { ran, agent: { model, providerOptions, ...options, tools: [lookup, ...(options.tools ?? [])] } };
}

const lookup = (order, more) => ({ name: 'lookup', input: { order }, ...more });

const some = (pattern) => PROVIDERS.filter(([name]) => pattern.test(name));

// The rules for a transcript are each API's, and the same for both generations of its package.
describe.concurrent.each(some(/chat, ai 6|responses, ai 7|Anthropic, ai 6/))('%s', (_name, create) => {
  it('takes back a transcript of odd replies', async () => {
    await using server = await serveModel([
      { calls: [lookup('A', { id: 'call_0' })] },
      { text: ' \n', calls: [lookup('B', { id: 'call_0' }), lookup('C', { id: 'call_0' })] },
      {
        text: 'Half \ud83d',
        calls: [
          lookup('D', { id: 'call_0' }),
          lookup('E', { id: 'functions.lookup:0' }),
          { name: 'look up!', id: 'x'.repeat(99) },
          { name: '', id: '' },
          { name: 'lookup', args: '' },
          { name: 'lookup', input: { '\ud83d': '\ude00' } },
        ],
      },
      { cutOff: true, calls: [{ name: 'lookup', args: '{"order": "G' }] },
      { thought: 'There is nothing to say.' },
      'Still here.',
    ]);
    const { agent, ran } = agentOn(server, create);
    const task = await belayer.start(agent, { prompt: 'Go \ud83d', conversation: true });
    await task.send('Hello?');

    const status = await task.wait();
    expect(server.refused).toEqual([]);
    expect(status).toMatchObject({ state: 'idle', text: 'Still here.' });
    expect(server.seen.at(-1).results.map(({ data, error }) => data?.found ?? error.code)).toEqual([
      ...'ABCDE',
      'UNKNOWN_TOOL',
      'UNKNOWN_TOOL',
      'all',
      'all',
      'TRUNCATED_INPUT',
    ]);
    expect(ran).toHaveLength(7);
  });
});

describe.concurrent.each(some(/responses, ai 6|Anthropic, ai 7/))('%s', (_name, create) => {
  it('is sent one request for each attempt, and a person is asked after three', async () => {
    const failure = (status, headers) => ({ status, headers, body: { error: { message: `No. Key: ${KEY}` } } });
    await using server = await serveModel([
      failure(429, { 'retry-after-ms': '300' }),
      failure(529),
      failure(500),
      'Hi.',
    ]);
    const task = await belayer.start(agentOn(server, create).agent);

    const { pending } = await task.wait();
    expect(pending).toMatchObject([{ kind: 'model' }]);
    expect(server.requests).toHaveLength(3);
    expect(server.requests[1].at - server.requests[0].at).toBeGreaterThanOrEqual(300);
    await decideNext(task, { action: 'retry' });
    expect(await task.result()).toMatchObject({ text: 'Hi.', meter: { model: { attempts: 4 } } });
    const failures = await eventsOf(task, 'model_failure');
    expect(failures.map(({ error }) => error.kind)).toEqual(['rate_limit', 'server_error', 'server_error']);
    expect(JSON.stringify([failures, pending])).not.toContain(KEY);
  });
});

describe.concurrent.each(PROVIDERS)('%s', (name, create) => {
  it('drives a tool loop with earlier messages, images, its own reasoning and a typed answer', async () => {
    const thought = '  First,\r\nlook at «A». ';
    await using server = await serveModel([
      { thought, text: 'One moment.', calls: [{ name: 'photo' }, { name: 'lookup', input: { order: 'A' } }] },
      '{"parts":[{"broken":true}],"note":null}',
    ]);
    const execute = async (_input, { store }) => void (await store(PNG, { mediaType: 'image/png' }));
    const outputSchema = z.object({ parts: z.array(z.object({ broken: z.boolean() })), note: z.string().nullable() });
    const tools = [{ name: 'photo', effect: 'read', inputSchema: z.object({}), execute }];
    const call = { toolCallId: 'other.provider:1', toolName: 'old tool' };
    const earlier = [
      { role: 'assistant', content: [{ type: 'tool-call', ...call, input: '{"cut' }] },
      { role: 'tool', content: [{ type: 'tool-result', ...call, output: { type: 'json', value: { a: 1 } } }] },
    ];
    const task = await belayer.start(agentOn(server, create, { tools, outputSchema, instructions: 'Help.' }).agent, {
      messages: [{ role: 'system', content: '' }, { role: 'user', content: 'Hello.' }, ...earlier, ...earlier],
      prompt: [{ type: 'image', image: PNG }],
    });

    const status = await task.wait();
    expect(server.refused).toEqual([]);
    expect(status.output).toEqual({ parts: [{ broken: true }], note: null });
    expect(status.meter).toMatchObject({ attempts: 2, model: { attempts: 2, inputTokens: 20, outputTokens: 6 } });
    expect(server.seen[1].thoughts).toEqual(name.includes('chat') ? undefined : [thought]);
    expect(server.seen[1].results.at(-1).data).toEqual({ found: 'A' });
    const sent = JSON.stringify(server.seen[1].body);
    expect(sent).toContain('"json_schema"');
    // As images, and not as text inside a result, where the quotes would be escaped.
    expect(sent.split(`${PNG.toString('base64')}"`)).toHaveLength(3);
  });
});

it.concurrent.each([
  ['an optional field', z.object({ a: z.string().optional() }), {}],
  ['free keys', z.object({ a: z.record(z.string(), z.number()) }), { a: { b: 1 } }],
  ['a list at its root', z.array(z.number()), [1]],
])('asks in words for an answer whose schema has %s', async (_what, outputSchema, output) => {
  await using server = await serveModel([JSON.stringify(output)]);
  const task = await belayer.start(agentOn(server, PROVIDERS[0][1], { outputSchema }).agent);

  expect(await task.wait()).toMatchObject({ state: 'completed', output });
  expect(server.seen[0].body.messages[0].content).toContain('only JSON that fits this schema: {');
});
