import { scheduleActivity } from '@temporalio/workflow';

/** Two activities a step, and one for the last reply. */
export async function reader(steps: number): Promise<string> {
  for (let left = 2 * steps + 1; left > 0; left -= 1)
    await scheduleActivity('nothing', [], { startToCloseTimeout: '1m' });
  return 'Done.';
}
