import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { connect } from 'belayer/client';
import { describe, expect, inject, test } from 'vitest';
import { eventually } from '../support/belayer.js';
import { nodeArgs, runCli, startCli, startProcess, temporaryFolder } from '../support/cli.js';
import { serve } from '../support/http.js';

/** A folder whose app.ts has one agent with the tool `pay`, which posts to `url`, as its notifier does. */
async function project(url, { approval = false } = {}) {
  const folder = await temporaryFolder();
  const source = `import { defineApp, defineTool } from 'belayer';
    const post = (path: string, body: unknown, signal?: AbortSignal) =>
      fetch('${url}' + path, { method: 'POST', body: JSON.stringify(body), signal });
    const execute = (input, { signal }) => post('/pay', input, signal);
    const pay = defineTool({ name: 'pay', effect: 'unsafe', approval: ${approval}, inputSchema: {}, execute });
    const notify = ({ data }) => post('/notice', data);
    export default defineApp({ taskQueue: 'till', agents: [{ name: 'clerk', tools: [pay] }], notify });`;
  await writeFile(join(folder.path, 'app.ts'), source);
  await writeFile(join(folder.path, 'plan.yaml'), '- { id: paid, tool: pay }');
  return folder;
}

describe.concurrent('as a process', { timeout: 300_000 }, () => {
  test('npm start shows each kind of trouble, decides by itself without a terminal, and exits 0', async () => {
    const cwd = fileURLToPath(new URL('../..', import.meta.url));
    const { code, stdout, stderr } = await startProcess(process.execPath, nodeArgs('examples/shop/demo.ts'), { cwd })
      .exited;
    expect({ code, stderr }).toEqual({ code: 0, stderr: '' });
    const story = [
      'scripted stand-in',
      'get_order attempt 1 failed: rate_limit',
      'get_order ok after 2 attempts',
      'charge attempt 1 is in doubt',
      'track_parcel answered by last_scan',
      'approval of refund',
      'decides for you',
      'escalation of send_email',
      'send_email resolved',
      'The meter',
      'charges +2 +1\nrefunds +1 +1\nemails +1 +1\n',
    ];
    expect(stdout).toMatch(new RegExp(story.join('.*'), 's'));
  });

  test('worker says that it is ready, and on SIGTERM lets a write under way finish', async () => {
    let answer;
    await using receiver = await serve(() => new Promise((resolve) => (answer = resolve)));
    await using folder = await project(receiver.url);
    const app = { address: inject('temporalAddress'), taskQueue: 'till' };
    await using worker = startCli(['worker', 'app.ts', '--drain-timeout', '2m'], { app, cwd: folder.path });
    await worker.until(/\bready\b/);
    const client = await connect({ ...app, namespace: 'default', tls: false });
    const task = await client.start('clerk', { plan: [{ id: 'paid', tool: 'pay' }] });
    await eventually(() => expect(receiver.requests).toHaveLength(1));

    worker.child.kill('SIGTERM');
    await worker.until(/Stopping/);
    answer({ body: { id: 7 } });
    expect((await worker.exited).code).toBe(0);

    await using _next = startCli(['worker', 'app.ts'], { app, cwd: folder.path });
    const status = await task.wait().finally(client.close);
    expect(status).toMatchObject({ state: 'completed', output: { paid: { id: 7 } }, meter: { attempts: 1 } });
    expect(receiver.requests).toHaveLength(1);
  });

  test('dev serves the inbox that notices link to, is found by commands beside it, and keeps its tasks', async () => {
    await using receiver = await serve(() => ({ body: { id: 7 } }));
    await using folder = await project(receiver.url, { approval: true });
    const cwd = folder.path;
    const startDev = () => startCli(['dev', 'app.ts', '--port', '0', '--inbox-port', '0'], { cwd });

    await using first = startDev();
    const inbox = new URL((await first.until(/Inbox +(\S+)\n/))[1]);
    expect((await runCli(['run', 'clerk', '--plan', 'plan.yaml', '--id', 'kept'], { cwd })).code).toBe(10);
    const { url, request } = await eventually(() => JSON.parse(receiver.requests[0].raw));
    expect(url).toBe(`${inbox.origin}/request?task=kept&id=${request.id}`);
    const headers = { authorization: `Bearer ${inbox.searchParams.get('token')}` };
    expect(await (await fetch(url, { headers })).text()).toContain(request.id);
    expect((await first.stop('SIGINT')).code).toBe(0);

    await using second = startDev();
    await second.until(/\bready\b/);
    expect(await runCli(['approve', request.id], { cwd })).toMatchObject({ code: 0, stderr: '' });
    await eventually(() => expect(receiver.requests.filter(({ url }) => url === '/pay')).toHaveLength(1));
  });
});
