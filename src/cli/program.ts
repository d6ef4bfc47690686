import { Command } from 'commander';
import { register as dependencies } from './commands/dependencies.js';
import { register as inbox } from './commands/inbox.js';
import { register as mcp } from './commands/mcp.js';
import { register as output } from './commands/output.js';
import { register as prune } from './commands/prune.js';
import { register as skill } from './commands/skill.js';
import { register as tools } from './commands/tools.js';
import { manifest } from './manifest.js';

const GROUPS: Record<string, ((program: Command) => void)[]> = {
  'Run an app:': [inbox, mcp],
  'Tasks:': [output],
  'Operate:': [dependencies, prune, tools, skill],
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
