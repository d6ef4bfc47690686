import { expect, it } from 'vitest';
import { toolsmithApp } from '../../examples/toolsmith/app.js';
import { scriptedToolsmith } from '../../examples/toolsmith/script.js';
import { startApp } from '../support/belayer.js';
import { temporaryFolder } from '../support/cli.js';

it('turns down a first version, admits the second, and has it after a restart of the worker', async () => {
  await using folder = await temporaryFolder();
  await using app = await startApp(toolsmithApp(folder.path, scriptedToolsmith));

  const first = await app.client.start('toolsmith', { prompt: 'Is 79927398713 valid?' });
  expect((await first.result()).text).toBe('It passes the check.');
  expect(await first.observations()).toMatchObject([
    { tool: 'create_tool', status: 'failed', data: { stderr: expect.stringContaining('TypeError') } },
    { tool: 'create_tool', status: 'ok', data: { name: 'luhn', testResult: { valid: true } } },
    { tool: 'luhn', data: { valid: true } },
  ]);

  await app.restartWorker(toolsmithApp(folder.path, scriptedToolsmith));
  const second = await app.client.start('toolsmith', { prompt: 'Is 79927398710 valid?' });
  expect((await second.result()).text).toBe('It fails the check.');
  expect(await second.observations()).toMatchObject([{ tool: 'luhn', data: { valid: false } }]);
});
