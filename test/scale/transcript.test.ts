import { randomUUID } from 'node:crypto';
import { describe, expect, it } from 'vitest';
import { eventually, useWorker } from '../support/belayer.js';
import { countingTool, partsOf, range, runsOf, userTexts, useTemporal } from './support.js';

const belayer = useWorker({ worker: { continueAfter: { events: 90 } } });
const temporal = useTemporal();

describe('the transcript', () => {
  it('is whole on a worker that has never seen the task', async () => {
    const { tool } = countingTool('look', ({ n }) => `seen ${n}`);
    // Each call adds three events at least, so these alone fill the first run.
    const script = [range(30).map((n) => ({ tool: 'look', input: { n } })), 'One.', 'Two.', 'Three.'];
    const task = await belayer.start({ tools: [tool], script }, { prompt: 'Go.', conversation: true });
    await task.wait();
    await task.send('Again.');
    await task.wait();
    await eventually(async () => expect((await runsOf(temporal, task.id)).length).toBeGreaterThan(1));
    await belayer.restartWorker();
    await task.send('Once more.');

    expect((await task.wait()).text).toBe('Three.');
    const [before, after] = task.model.requests.slice(-2).map(({ prompt }) => prompt);
    expect(after.slice(0, -2)).toEqual(before);
    expect(partsOf(after, 'tool-result')).toHaveLength(30);
  });

  it('is not mixed with the future that a reset has undone', async () => {
    const task = await belayer.start({ script: () => randomUUID() }, { conversation: true });
    const say = async (text) => {
      await task.send(text);
      return (await task.wait()).text;
    };
    const kept = await say('first');
    const [{ events }] = await runsOf(temporal, task.id);
    await say('undone');
    await say('also undone');
    await temporal.workflowService.resetWorkflowExecution({
      namespace: 'default',
      workflowExecution: { workflowId: task.id },
      workflowTaskFinishEventId: events.findLast((event) => event.workflowTaskCompletedEventAttributes).eventId,
      requestId: randomUUID(),
      resetReapplyExcludeTypes: [1],
    });
    await say('second');

    const { prompt } = task.model.requests.at(-1);
    expect(prompt.map(({ content }) => content[0].text)).toEqual(['first', kept, 'second']);
  });
});

describe.concurrent('a prompt near the context limit', () => {
  const contextLimit = 6000;

  /** Makes two calls a step, and then reads back the oldest reference in sight. */
  async function longTask(steps, result, input = {}) {
    const { tool, calls } = countingTool('look', ({ n }) => result(n));
    let step = 0;
    const script = ({ prompt }) => {
      step += 1;
      if (step <= steps) return [0, 1].map((side) => ({ tool: 'look', input: { n: `${step}.${side}`, ...input } }));
      const [ref] = /[0-9a-f]{32}/.exec(JSON.stringify(prompt));
      return step === steps + 1 ? { tool: 'read_output', input: { ref } } : 'Done.';
    };
    const task = await belayer.start({ tools: [tool], script, contextLimit }, { prompt: 'The goal.' });
    expect((await task.result()).state).toBe('completed');
    expect(calls).toHaveLength(2 * steps);

    const prompts = task.model.requests.map(({ prompt }) => prompt);
    for (const prompt of prompts) {
      const ids = (type) => partsOf(prompt, type).map(({ toolCallId }) => toolCallId);
      expect(ids('tool-result')).toEqual(ids('tool-call'));
      expect(userTexts(prompt)[0]).toBe('The goal.');
      expect(Buffer.byteLength(JSON.stringify(prompt))).toBeLessThan(3 * contextLimit);
    }
    const text = (prompt) => JSON.stringify(prompt).slice(0, -1);
    const jumps = range(steps).filter((index) => !text(prompts[index + 1]).startsWith(text(prompts[index])));
    return { jumps, last: prompts[steps], readBack: (await task.observations()).at(-1).data.text };
  }

  it('gives up older results for references, in rare jumps', async () => {
    const { jumps, last, readBack } = await longTask(10, (n) => `${n} ${'字'.repeat(300)}`);

    expect(jumps.length).toBeOneOf([1, 2]);
    const told = partsOf(last, 'tool-result').map(({ output }) => output.value);
    expect(told).toHaveLength(20);
    expect(told[0]).toMatchObject({ success: true, ref: expect.any(String) });
    expect(told.at(-1).data).toMatch(/^10\.1 字/);
    expect(JSON.parse(readBack).data).toBe(`1.0 ${'字'.repeat(300)}`);
  });

  it('shows the ends of a message that cannot fit, and lets the model read the rest', async () => {
    const read = ({ prompt }) => ({
      tool: 'read_output',
      input: { ref: /[0-9a-f]{32}/.exec(userTexts(prompt)[0])[0] },
    });
    const prompt = `Begin. ${'word '.repeat(100_000)}End.`;
    const task = await belayer.start({ script: [read, 'Done.'] }, { prompt });

    expect((await task.result()).state).toBe('completed');
    expect(userTexts(task.model.requests[0].prompt)).toEqual([expect.stringMatching(/^Begin\..{0,4000}End\.$/s)]);
    expect((await task.observations())[0].data.text).toMatch(/^Begin\. (word ){500}/);
  });

  it('keeps earlier steps when the newest results could not fit without them either', async () => {
    const { tool } = countingTool('look', ({ size }) => 'x'.repeat(size));
    const look = (size) => ({ tool: 'look', input: { size } });
    const script = [look(1), [look(10_000), look(10_001)], 'Done.'];
    const task = await belayer.start({ tools: [tool], script, contextLimit, maxSteps: 4 });

    expect((await task.wait()).state).toBe('completed');
    const told = partsOf(task.model.requests[2].prompt, 'tool-result').map(({ output }) => output.value);
    expect(told).toMatchObject([{ data: 'x' }, { ref: expect.any(String) }, { data: 'x'.repeat(10_001) }]);
  });

  it('leaves out whole steps when references are not enough, and keeps what the user asked', async () => {
    const { jumps, last, readBack } = await longTask(16, () => 'ok', { padding: 'x'.repeat(500) });

    expect(jumps.length).toBeOneOf([1, 2]);
    expect(partsOf(last, 'tool-call').length).toBeLessThan(32);
    expect(userTexts(last)[1]).toContain('Earlier steps were left out');
    expect(readBack).toContain('"toolName":"look"');
  });
});
