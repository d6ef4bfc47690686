import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { tool } from 'ai';
import { fromAiSdkTool } from 'belayer';
import { mcpTools } from 'belayer/mcp';
import { describe, test } from 'vitest';
import { z } from 'zod';
import { decideNext, useWorker } from '../support/belayer.js';
import { everythingOverHttp, official, overHttp } from './official-servers.js';
import { folder, here, open, scripted, sessionServer, text } from './support.js';

const belayer = useWorker();

/** The shared worker is already up, so a test starts and stops its own source. */
async function start(server, options) {
  const mcp = await open(mcpTools({ ...options, ...(server.url ? { url: server.url } : server) }));
  const close = async () => {
    await mcp.source.close();
    await server.close?.();
  };
  return { source: mcp.source, [Symbol.asyncDispose]: close };
}

describe.concurrent('through the gate', () => {
  test.for([
    ['stdio', (launch) => launch],
    ['HTTP', overHttp],
  ])('server-filesystem over %s, killed in mid-write, is not sent that write again', async ([, reach], { expect }) => {
    using dir = folder();
    using logs = folder();
    const [a, b, WRITES] = [join(dir.path, 'a.txt'), join(dir.path, 'b.txt'), join(logs.path, 'writes')];
    const server = await reach(official('filesystem', [dir.path], { WRITES }));
    await using files = await start(server, { name: 'files', tools: { read_text_file: { effect: 'read' } } });
    const task = await belayer.start({
      tools: [files.source],
      script: [
        { tool: 'files_write_file', input: { path: a, content: 'first' } },
        { tool: 'files_write_file', input: { path: b, content: 'fatal' } },
        { tool: 'files_list_directory', input: { path: dir.path } },
        { tool: 'files_read_text_file', input: { path: b } },
        { tool: 'files_read_text_file', input: { path: 7 } },
        'Done.',
      ],
    });

    expect(await decideNext(task, { action: 'resolve', data: 'It is there.' })).toMatchObject({
      kind: 'escalation',
      observation: { status: 'outcome_unknown', attempts: 1, inDoubt: true, error: { kind: 'network' } },
    });
    expect(await task.result()).toMatchObject({ state: 'completed', meter: { attempts: 4, invalid: 1 } });
    expect(await task.observations()).toMatchObject([
      { status: 'ok' },
      { status: 'resolved' },
      { status: 'ok', data: { content: '[FILE] a.txt\n[FILE] b.txt' } },
      { status: 'ok', data: { content: 'fatal' } },
      { status: 'invalid' },
    ]);
    expect(readFileSync(WRITES, 'utf8')).toBe('first\nfatal\n');
  });

  test.for([
    ['stdio', () => official('everything', ['stdio'], { GREETING: 'hello' })],
    ['HTTP', everythingOverHttp],
  ])('server-everything over %s gives text, structure and an image', async ([over, reach], { expect }) => {
    await using all = await start(await reach(), { name: 'all', trustAnnotations: true });
    const calls = [
      { tool: 'all_get-sum', input: { a: 2, b: 3 } },
      { tool: 'all_get-structured-content', input: { location: 'Chicago' } },
      { tool: 'all_get-tiny-image' },
      { tool: 'all_get-env' },
    ];
    const task = await belayer.start({ tools: [all.source], script: [calls, 'Done.'] });

    expect(await task.result()).toMatchObject({ state: 'completed', meter: { attempts: 4 } });
    const [sum, weather, image, env] = await task.observations();
    expect(sum.data).toBe('The sum of 2 and 3 is 5.');
    expect(weather.data).toMatchObject({ temperature: expect.any(Number) });
    expect(image.attachments).toMatchObject([{ mediaType: 'image/png' }]);
    expect(JSON.stringify(task.model.requests.at(-1).prompt)).toContain('"mediaType":"image/png"');
    // The test runner sets VITEST in the worker's environment.
    expect(Object.keys(JSON.parse(env.data))).not.toContain('VITEST');
    if (over === 'stdio') expect(JSON.parse(env.data).GREETING).toBe('hello');
  });

  test('a session that is forgotten during an approval costs no attempt', async ({ expect }) => {
    const server = await sessionServer(['send']);
    await using mail = await start(server, { name: 'mail', tools: { send: { approval: true } } });
    const task = await belayer.start({ tools: [mail.source], script: [{ tool: 'mail_send' }, 'Done.'] });
    await task.wait();
    server.sessions.clear();
    await decideNext(task, { action: 'approve' });

    expect(await task.result()).toMatchObject({ state: 'completed', meter: { attempts: 1 } });
    expect(server.calls).toMatchObject([{ name: 'send', session: 's2' }]);
  });

  test('a throttled unsafe call is retried under one key', async ({ expect }) => {
    const server = await sessionServer(['send'], () =>
      server.calls.length === 1 ? { status: 429 } : { result: text('sent') },
    );
    await using mail = await start(server, { name: 'mail' });
    const task = await belayer.start({ tools: [mail.source] }, { plan: [{ tool: 'mail_send' }], identity: 'user-7' });

    expect((await task.result()).meter.byCause).toEqual({ initial: 1, rate_limit: 1 });
    expect(server.calls[0]._meta).toMatchObject({
      'belayer/idempotency-key': expect.any(String),
      'belayer/identity': 'user-7',
    });
    expect(server.calls[1]._meta).toEqual(server.calls[0]._meta);
  });

  test('an identical repeat of an unsafe call that answered isError needs approval', async ({ expect }) => {
    using server = scripted();
    await using s = await start(server.launch, { name: 's' });
    const task = await belayer.start({ tools: [s.source], script: [{ tool: 's_fail' }, { tool: 's_fail' }, 'Done.'] });

    expect(await decideNext(task, { action: 'reject' })).toMatchObject({ kind: 'approval', tool: 's_fail' });
    await task.result();
    expect(await task.observations()).toMatchObject([
      { status: 'failed', inDoubt: false, error: { message: 'Upstream timed out.' } },
      { status: 'denied' },
    ]);
    expect(server.calls()).toHaveLength(1);
  });

  test('a server that is down takes nothing from the others', async ({ expect }) => {
    await using down = await start({ command: here('no-such-program') }, { name: 'down' });
    await using up = await start(await sessionServer(['send']), { name: 'up' });
    const task = await belayer.start({ tools: [down.source, up.source], script: [{ tool: 'up_send' }, 'Done.'] });

    expect(await task.result()).toMatchObject({ state: 'completed', meter: { byTool: { up_send: 1 } } });
    expect(task.model.requests[0].tools.map(({ name }) => name)).toContain('up_send');
  });

  test('an AI SDK tool is validated, approved and run', async ({ expect }) => {
    const paid = [];
    const pay = tool({
      inputSchema: z.object({ cents: z.number() }),
      needsApproval: ({ cents }) => cents > 100,
      execute: async ({ cents }) => paid.push(cents),
    });
    const script = [...['lots', 5, 500].map((cents) => ({ tool: 'pay', input: { cents } })), 'Done.'];
    const task = await belayer.start({ tools: [fromAiSdkTool(pay, { name: 'pay', effect: 'unsafe' })], script });

    expect(await decideNext(task, { action: 'approve' })).toMatchObject({ input: { cents: 500 } });
    expect((await task.result()).meter).toMatchObject({ attempts: 2, invalid: 1 });
    expect(paid).toEqual([5, 500]);
  });
});
