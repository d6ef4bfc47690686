import { scheduleActivity } from '@temporalio/workflow';
import type { Errands } from './activities.js';
import { REPEATABLE } from './runner.js';

const ERRANDS: readonly (keyof Errands)[] = [
  'belayerListAgents',
  'belayerListTools',
  'belayerUpload',
  'belayerReadArchive',
  'belayerReadBlob',
];

/** Runs one activity for a client. An upload is tried until it is stored; a read has someone waiting for it. */
export async function belayerErrand(name: keyof Errands, input: unknown): Promise<unknown> {
  if (!ERRANDS.includes(name)) return null;
  const retry = name === 'belayerUpload' ? REPEATABLE.retry : { maximumAttempts: 3 };
  return scheduleActivity(name, [input], { ...REPEATABLE, retry });
}
