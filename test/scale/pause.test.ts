import { ToolError } from 'belayer';
import { expect, it } from 'vitest';
import { useWorker } from '../support/belayer.js';
import { countingTool } from './support.js';

let pauses = 0;
const failPauses = ({ info }) => ({
  inbound: {
    execute(input, next) {
      if (info.activityType !== 'belayerPause') return next(input);
      pauses += 1;
      throw new Error('The worker is leaving.');
    },
  },
});
const belayer = useWorker({ worker: { temporal: { interceptors: { activity: [failPauses] } } } });

it('waits out a backoff whose pause was cut short', async () => {
  const times = [];
  const { tool } = countingTool('work', () => {
    if (times.push(Date.now()) === 1) throw new ToolError('Busy.', { retryable: true, retryAfter: '900ms' });
  });
  const task = await belayer.start({ tools: [tool] }, { plan: [{ tool: 'work' }] });

  expect((await task.result()).state).toBe('completed');
  expect(pauses).toBe(1);
  expect(times[1] - times[0]).toBeGreaterThanOrEqual(900);
});
