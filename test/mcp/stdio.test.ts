import { describe, test } from 'vitest';
import { here, isRunning, NONE, open, scripted } from './support.js';

describe.concurrent('an MCP server over stdio', () => {
  test('starts once, is sent the key and the identity, and is gone after close', async ({ expect }) => {
    using server = scripted();
    await using mcp = await open(server.launch);
    const say = 'Error rates are down.';
    expect(await mcp.call('s_echo', { say }, { identity: 'user-7' })).toEqual({ data: say });
    expect(server.calls()[0].meta).toEqual({
      'belayer/idempotency-key': 'k1',
      'belayer/task-id': 't1',
      'belayer/identity': 'user-7',
    });
    expect(server.pids().map(isRunning)).toEqual([true]);
    await mcp.source.close();
    expect(await mcp.call('s_echo')).toMatchObject({ nothingHappened: true });
    expect(server.pids().map(isRunning)).toEqual([false]);
  });

  test('leaves doubt when it exits in mid-call, and one new process serves the next calls', async ({ expect }) => {
    using server = scripted();
    await using mcp = await open(server.launch);
    expect(await mcp.call('s_die')).toMatchObject({
      failure: { kind: 'network', message: 'MCP server "s": it exited with code 3.' },
      nothingHappened: false,
    });
    const later = await Promise.all([mcp.call('s_echo', { say: 'a' }), mcp.call('s_echo', { say: 'b' })]);
    expect(later).toEqual([{ data: 'a' }, { data: 'b' }]);
    expect(server.calls().map(({ call }) => call)).toEqual(['die', 'echo', 'echo']);
    expect(server.pids()).toHaveLength(2);
  });

  test('is not sent a call twice when it dies with later calls still in the pipe', async ({ expect }) => {
    using server = scripted();
    await using mcp = await open(server.launch);
    const large = { padding: 'x'.repeat(2 ** 21) };
    const [, fatal] = await Promise.all([mcp.call('s_echo', large), mcp.call('s_die'), mcp.call('s_echo', large)]);
    expect(fatal).toMatchObject({ nothingHappened: false });
    expect(server.calls().filter(({ call }) => call === 'die')).toHaveLength(1);
  });

  test('is started again without doubt when it died between calls', async ({ expect }) => {
    using server = scripted();
    await using mcp = await open(server.launch);
    await mcp.names();
    const [pid] = server.pids();
    process.kill(pid, 'SIGKILL');
    await expect.poll(() => isRunning(pid)).toBe(false);
    expect(await mcp.call('s_echo', { say: 'a' })).toEqual({ data: 'a' });
  });

  test('is restarted while a recorded call is looked up, before its attempt is timed', async ({ expect }) => {
    using server = scripted();
    await using mcp = await open(server.launch);
    const [{ name, version }] = await mcp.source.list(NONE);
    await mcp.call('s_die');
    await mcp.source.find(name, { version, taken: NONE });
    expect(server.pids().map(isRunning)).toEqual([false, true]);
  });

  test.for([
    ['is kept when one tool hangs', 'hang', [true]],
    ['is replaced when it stops answering altogether', 'freeze', [false, true]],
  ])('%s', async ([, tool, running], { expect }) => {
    using server = scripted();
    await using mcp = await open(server.launch);
    const attempt = new AbortController();
    const call = mcp.call(`s_${tool}`, {}, { signal: attempt.signal });
    await expect.poll(server.calls).toHaveLength(1);
    attempt.abort();
    expect(await call).toMatchObject({ failure: { kind: 'timeout' }, nothingHappened: false });
    expect(await mcp.call('s_echo', { say: 'a' })).toEqual({ data: 'a' });
    await expect.poll(() => server.pids().map(isRunning)).toEqual(running);
  });

  test('has a deadline to start, and is killed even behind a launcher and deaf to SIGTERM', async ({ expect }) => {
    using server = scripted('stuck');
    const args = ['-c', '"$@"; exit', 'launcher', server.launch.command, ...server.launch.args];
    await using mcp = await open({ command: 'sh', args, startTimeout: '2s' });
    expect(await mcp.names()).toEqual([]);
    expect(await mcp.call('s_echo')).toMatchObject({
      failure: { kind: 'timeout', message: 'MCP server "s": it was not ready within 2 s.' },
      nothingHappened: true,
    });
    await mcp.source.close();
    expect(server.pids()).not.toEqual([]);
    await expect.poll(() => server.pids().filter(isRunning)).toEqual([]);
  });

  test('names a command that does not exist, and disowns the names of others', async ({ expect }) => {
    await using mcp = await open({ command: here('no-such-program') });
    expect(await mcp.names()).toEqual([]);
    expect(await mcp.call('s_echo')).toMatchObject({
      failure: { message: expect.stringMatching(/could not be run: ENOENT .*no-such-program/) },
      nothingHappened: true,
    });
    expect(await mcp.source.find('other_echo', { taken: NONE })).toBeUndefined();
  });

  test('offers a tool that the server announces later', async ({ expect }) => {
    using server = scripted();
    await using mcp = await open(server.launch);
    expect(await mcp.names()).not.toContain('s_added');
    await mcp.call('s_grow');
    await expect.poll(mcp.names, { timeout: 30_000 }).toContain('s_added');
  });

  test('works when it speaks only the 2026 generation', async ({ expect }) => {
    await using mcp = await open({ command: process.execPath, args: [here('modern-server.mjs')] });
    expect(await mcp.call('s_key')).toEqual({ data: 'k1' });
  });
});
