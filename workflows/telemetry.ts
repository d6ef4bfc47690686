import { log } from '@temporalio/workflow';
import type { TaskInfo } from './activities.js';
import type { TaskEvent } from './contract.js';

/** Tells the worker's log of an event. Replay tells it nothing. */
export function publish(task: TaskInfo, event: TaskEvent): void {
  if (event.type !== 'observation') return;
  const { tool, fallback } = event.observation;
  if (fallback?.hid?.kind === 'auth' || fallback?.hid?.kind === 'quota') {
    const message = `Fallback "${fallback.tool}" covered a failure of "${tool}" that will not mend itself`;
    log.warn(message, { agent: task.agent, ...fallback.hid });
  }
}
