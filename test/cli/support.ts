import { format } from 'node:util';
import { vi } from 'vitest';
import { runCommandLine } from '../../src/cli/program.js';
import { cleanEnv } from '../support/cli.js';

const SIGNALS = ['SIGINT', 'SIGTERM'];

/**
 * Runs a command in this process, which saves the seconds that a new one takes, and gives `{ code, stdout, stderr }`.
 * It borrows the process's streams and environment, so only one may run at a time.
 */
export async function runHere(args, { address, taskQueue, env: extra } = {}) {
  const seen = { stdout: '', stderr: '' };
  const spies = Object.entries({ stdout: 'log', stderr: 'error' }).flatMap(([stream, method]) => {
    const write = (text) => {
      seen[stream] += text;
      return true;
    };
    return [
      vi.spyOn(process[stream], 'write').mockImplementation(write),
      vi.spyOn(console, method).mockImplementation((...values) => write(`${format(...values)}\n`)),
    ];
  });
  const { env } = process;
  const listeners = SIGNALS.flatMap((signal) => process.listeners(signal));
  process.env = cleanEnv({ TEMPORAL_ADDRESS: address, BELAYER_TASK_QUEUE: taskQueue, ...extra });
  try {
    await runCommandLine(args);
    return { code: process.exitCode ?? 0, ...seen };
  } finally {
    Object.assign(process, { env, exitCode: undefined });
    for (const spy of spies) spy.mockRestore();
    for (const signal of SIGNALS) {
      for (const added of process.listeners(signal)) if (!listeners.includes(added)) process.off(signal, added);
    }
  }
}

/** Commands against a test app: `cli(...args)`, and `json(...args)`, which adds `--json` and gives `{ code, report }`. */
export function commandsFor(app) {
  const cli = (...args) => runHere(args, app);
  const json = async (...args) => {
    const { code, stdout, stderr } = await cli(...args, '--json');
    if (!stdout) throw new Error(`It exited with ${code}, and printed no report:\n${stderr}`);
    return { code, report: JSON.parse(stdout) };
  };
  return { cli, json };
}
