import { readdirSync, readFileSync } from 'node:fs';
import { hostname } from 'node:os';
import { fileURLToPath } from 'node:url';
import { Worker } from '@temporalio/worker';
import { beforeAll, expect, it } from 'vitest';
import { bundleWorkflows } from '../../src/worker/bundle.js';
import { setUpRuntime } from '../../src/worker/logging.js';
import { scenarios } from './scenarios.js';

const here = (path) => fileURLToPath(new URL(path, import.meta.url));
const saved = readdirSync(here('.'), { recursive: true })
  .filter((name) => name.endsWith('.json'))
  .map((name) => ({ name, text: readFileSync(here(name), 'utf8') }));

let workflowBundle;
beforeAll(async () => {
  setUpRuntime({ log() {}, trace() {}, debug() {}, info() {}, warn() {}, error() {} }, { shutdownSignals: [] });
  workflowBundle = await bundleWorkflows(here('../gate/own-workflows.ts'));
});

/** The error of each history that does not replay, by its name. */
async function replay(files) {
  const histories = files.map(({ text }) => {
    const history = JSON.parse(text);
    return { history, workflowId: history.events[0].workflowExecutionStartedEventAttributes.workflowId };
  });
  const results = [];
  for await (const { error } of Worker.runReplayHistories({ workflowBundle }, histories)) results.push(error?.name);
  expect(results).toHaveLength(files.length);
  return Object.fromEntries(results.flatMap((error, index) => (error ? [[files[index].name, error]] : [])));
}

it('replays the saved histories of every version', async () => {
  const missing = Object.keys(scenarios).filter((scenario) => !saved.some(({ name }) => name.includes(scenario)));
  expect(missing, 'Run `npx tsx test/histories/record.ts`.').toEqual([]);
  expect(await replay(saved)).toEqual({});
});

it('fails a history that this code would not have made', async () => {
  const altered = (name, scenario, from, to) => ({
    name,
    text: saved.find((file) => file.name.endsWith(`${scenario}.json`)).text.replace(from, to),
  });

  expect(
    await replay([
      altered('another activity', 'fallback', '"belayerPrepare"', '"belayerAttempt"'),
      // A request's id hashes its key, so replay also fails if keys come to be made in another way.
      altered('other keys', 'approval', '"workflowId":"approval"', '"workflowId":"renamed"'),
    ]),
  ).toEqual({ 'another activity': 'DeterminismViolationError', 'other keys': 'DeterminismViolationError' });
});

it('keeps no trace of the machine that recorded them', () => {
  const decoded = (text) => text.replace(/"data":"([^"]*)"/g, (_, base64) => Buffer.from(base64, 'base64').toString());
  const traces = [`@${hostname()}`, here('../..'), 'node_modules', '127.0.0.1'];

  expect(saved.filter(({ text }) => traces.some((trace) => decoded(text).includes(trace)))).toEqual([]);
});
