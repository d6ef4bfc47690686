import { createMcpHandler } from '@modelcontextprotocol/server';
import { describe, test } from 'vitest';
import { serve } from '../support/http.js';
import { createServer } from './modern-server.mjs';
import { open, sessionServer, text } from './support.js';

describe.concurrent('an MCP server over HTTP', () => {
  test('gets a new session and then the call when it has forgotten the old one', async ({ expect }) => {
    await using server = await sessionServer(['send']);
    await using mcp = await open({ url: server.url });
    await mcp.names();
    server.sessions.clear();
    expect(await Promise.all([mcp.call('s_send'), mcp.call('s_send')])).toEqual([{ data: 'done' }, { data: 'done' }]);
    expect(server.calls.map(({ session }) => session)).toEqual(['s2', 's2']);
    await mcp.source.close();
    expect(server.sessions.size).toBe(0);
  });

  test('lets a call finish on a session that another call found forgotten', async ({ expect }) => {
    let finish;
    const slow = new Promise((resolve) => {
      finish = resolve;
    });
    await using server = await sessionServer(['slow', 'fast'], ({ name }) =>
      name === 'slow' ? slow : { result: text('fast') },
    );
    await using mcp = await open({ url: server.url });
    const first = mcp.call('s_slow');
    await expect.poll(() => server.calls).toHaveLength(1);
    server.sessions.clear();
    expect(await mcp.call('s_fast')).toEqual({ data: 'fast' });
    finish({ result: text('slow') });
    expect(await first).toEqual({ data: 'slow' });
  });

  const endStream = (response) => response.writeHead(200, { 'content-type': 'text/event-stream' }).end(': bye\n\n');
  const error = (code, message = 'No.') => ({ error: { code, message } });

  test.for([
    ['a 429', () => ({ status: 429, headers: { 'retry-after': '3' } }), 'rate_limit', true, { retryAfterMs: 3000 }],
    ['a 401', () => ({ status: 401 }), 'auth', true],
    ['a 413', () => ({ status: 413 }), 'rejected', true],
    ['a 502', () => ({ status: 502 }), 'server_error', false],
    ['a reset', (response) => response.destroy(), 'network', false],
    ['a stream that ends with no answer', endStream, 'network', false],
    ['isError', () => ({ result: { ...text('No.'), isError: true } }), 'rejected', true, { suspect: true }],
    ['invalid params', () => error(-32602), 'rejected', true, { suspect: true }],
    ['an internal error', () => error(-32603), 'server_error', false],
    ['bad output, as invalid params', () => error(-32602, 'Output validation error: id'), 'crash', false],
    ['a result that is not one', () => ({ result: { content: 7 } }), 'crash', false],
  ])('tells what %s shows, and sends nothing twice', async ([, reply, kind, nothingHappened, more], { expect }) => {
    await using server = await sessionServer(['send'], (_, response) => reply(response));
    await using mcp = await open({ url: server.url });
    expect(await mcp.call('s_send')).toMatchObject({ failure: { kind }, nothingHappened, ...more });
    expect(server.calls).toHaveLength(1);
  });

  test('keeps its tools while it is down, and calls to it leave no doubt', async ({ expect }) => {
    await using server = await sessionServer(['send']);
    await using mcp = await open({ url: server.url });
    await mcp.names();
    await server.close();
    // The first request may go out on a kept-alive socket whose end has not been noticed yet.
    await expect
      .poll(() => mcp.call('s_send'))
      .toMatchObject({ failure: { kind: 'network', code: 'ECONNREFUSED' }, nothingHappened: true });
    expect(await mcp.call('s_unknown_to_it').then(() => mcp.names())).toEqual(['s_send']);
  });

  test.for([
    [401, 'auth'],
    [404, 'server_error'],
    [429, 'rate_limit'],
    [503, 'server_error'],
  ])('leaves no doubt when it answers the handshake with %i', async ([status, kind], { expect }) => {
    await using server = await serve(() => ({ status }));
    await using mcp = await open({ url: server.url });
    expect(await mcp.names()).toEqual([]);
    expect(await mcp.call('s_send')).toMatchObject({ failure: { kind, httpStatus: status }, nothingHappened: true });
  });

  test('is sent its credentials, which no failure repeats', async ({ expect }) => {
    const echo = 'Unknown caller plum-orchard-42.';
    await using server = await sessionServer(['a', 'b'], ({ name }) =>
      name === 'a' ? { status: 401, body: echo } : { result: { ...text(echo), isError: true } },
    );
    await using mcp = await open({ url: server.url, headers: { authorization: 'Bearer plum-orchard-42' } });
    for (const name of ['s_a', 's_b']) {
      const { message } = (await mcp.call(name)).failure;
      expect(message).toContain('Unknown caller');
      expect(message).not.toContain('plum');
    }
    expect(new Set(server.requests.map(({ headers }) => headers.authorization))).toEqual(
      new Set(['Bearer plum-orchard-42']),
    );
  });

  test('works when it speaks only the 2026 generation, whose output errors are no refusals', async ({ expect }) => {
    const handler = createMcpHandler(createServer, { legacy: 'reject' });
    await using server = await serve(async ({ method, headers, raw }, response) => {
      const reply = await handler.fetch(new Request(server.url, { method, headers, body: raw || undefined }));
      response.writeHead(reply.status, Object.fromEntries(reply.headers));
      for await (const chunk of reply.body ?? []) response.write(chunk);
      response.end();
    });
    await using mcp = await open({ url: server.url });
    expect(await mcp.call('s_key')).toEqual({ data: 'k1' });
    expect(await mcp.call('s_misreport')).toMatchObject({
      failure: { code: 'MCP_BAD_OUTPUT' },
      nothingHappened: false,
    });
    await handler.close();
  });
});
