import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { expect, inject, it } from 'vitest';
import { here } from '../mcp/support.js';
import { eventually } from '../support/belayer.js';
import { runCli, temporaryFolder } from '../support/cli.js';
import { serve } from '../support/http.js';
import { spawnGateway } from './support.js';

it('retries, waits for a decision from the CLI, and is rejoined after kill -9 with one effect in all', async () => {
  await using project = await temporaryFolder();
  await using rates = await serve((_request, _response, count) => (count < 3 ? { status: 503 } : { body: { eur: 2 } }));
  await using bank = await serve(() => ({ body: { paid: true } }));
  const app = { address: inject('temporalAddress'), taskQueue: `gateway-${crypto.randomUUID()}` };
  const env = { RATES_URL: rates.url, BANK_URL: bank.url, BLOBS: project.path };
  const args = [here('../gateway/app.ts'), '--task', app.taskQueue, '--wait', '1s', '--address', app.address];
  const start = () => spawnGateway([...args, '--task-queue', app.taskQueue], { cwd: project.path, env });
  const cli = async (...words) => JSON.parse((await runCli([...words, '--json'], { app })).stdout);

  await using first = await start();
  expect(await first.settle(first.call('rate'))).toMatchObject({ status: 'ok', attempts: 3, data: { eur: 2 } });
  expect(await first.call('pay', { cents: 5 })).toMatchObject({ status: 'pending' });
  const [request] = await eventually(async () => {
    const { requests } = await cli('pending');
    expect(requests).toHaveLength(1);
    return requests;
  });
  await first.kill('SIGKILL');

  await using second = await start();
  const again = await second.call('pay', { cents: 5 });
  expect(again).toMatchObject({ status: 'pending' });
  expect(bank.requests).toHaveLength(0);
  expect(await cli('approve', request.id)).toMatchObject({ outcome: 'accepted' });
  expect(await second.settle(again)).toMatchObject({ status: 'ok', data: { paid: true } });

  expect(bank.requests).toHaveLength(1);
  const { meter } = await cli('status', request.taskId);
  expect(meter).toMatchObject({ attempts: 4, byCause: { initial: 2, server_error: 2 }, byTool: { rate: 3, pay: 1 } });
  // The app prints as it loads. Had that reached stdout, the client would have met a line that is not protocol.
  expect(second.stderr()).toContain('The app is loading.');
  expect([...first.errors, ...second.errors]).toEqual([]);
}, 240_000);

it('wraps an mcpServers file, on a server of its own that the CLI finds in that folder', async () => {
  await using project = await temporaryFolder();
  const server = here('../../node_modules/@modelcontextprotocol/server-filesystem/dist/index.js');
  const files = { command: process.execPath, args: [server, project.path], tools: { write_file: { approval: true } } };
  const file = join(project.path, 'servers.json');
  await writeFile(file, `\uFEFF${JSON.stringify({ mcpServers: { files } }, null, 2).replaceAll('\n', '\r\n')}`);
  await using mcp = await spawnGateway([file, '--wait', '1s']);

  expect(await mcp.names()).toContain('files_write_file');
  const path = join(project.path, 'note.txt');
  const writing = await mcp.call('files_write_file', { path, content: 'Café' });
  const [request] = await eventually(async () => {
    const { requests } = JSON.parse((await runCli(['pending', '--json'], { cwd: project.path })).stdout);
    expect(requests).toHaveLength(1);
    return requests;
  });
  expect((await runCli(['approve', request.id], { cwd: project.path })).code).toBe(0);

  expect(await mcp.settle(writing)).toMatchObject({ status: 'ok' });
  expect(await mcp.settle(mcp.call('files_read_text_file', { path }))).toMatchObject({ data: { content: 'Café' } });
}, 240_000);
