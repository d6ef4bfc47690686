import { inspect } from 'node:util';
import { Command, CommanderError } from 'commander';
import { register as decide } from './commands/decide.js';
import { register as dependencies } from './commands/dependencies.js';
import { register as inbox } from './commands/inbox.js';
import { register as init } from './commands/init.js';
import { register as mcp } from './commands/mcp.js';
import { register as meter } from './commands/meter.js';
import { register as output } from './commands/output.js';
import { register as prune } from './commands/prune.js';
import { register as run } from './commands/run.js';
import { register as schedule } from './commands/schedule.js';
import { register as serve } from './commands/serve.js';
import { register as skill } from './commands/skill.js';
import { register as task } from './commands/task.js';
import { register as tools } from './commands/tools.js';
import { EXIT, exitCodeOf } from './exit.js';
import { manifest } from './manifest.js';
import { plainLines } from './print.js';

const GROUPS: Record<string, ((program: Command) => void)[]> = {
  'Run an app:': [init, serve, inbox, mcp],
  'Tasks:': [run, task, output, schedule],
  'Decide:': [decide],
  'Operate:': [meter, dependencies, prune, tools, skill],
};

export function createProgram(): Command {
  const program = new Command('belayer')
    .description('A durable worker for AI agents, on Temporal.')
    .version(manifest.version)
    .helpCommand(false)
    .exitOverride();
  for (const [heading, commands] of Object.entries(GROUPS)) {
    program.commandsGroup(heading);
    for (const register of commands) register(program);
  }
  return program;
}

/** Runs one command, reports its error if it has one, and leaves the outcome in `process.exitCode`. */
export async function runCommandLine(args: string[]): Promise<void> {
  try {
    await createProgram().parseAsync(args, { from: 'user' });
  } catch (error) {
    if (error instanceof CommanderError) {
      process.exitCode = error.exitCode === 0 ? 0 : EXIT.usage;
    } else {
      const text = process.env.BELAYER_DEBUG || !(error instanceof Error) ? inspect(error) : error.message;
      console.error(`error: ${plainLines(text)}`);
      process.exitCode = exitCodeOf(error);
    }
  }
}
