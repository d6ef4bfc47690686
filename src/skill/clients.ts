import { homedir } from 'node:os';
import { join, resolve } from 'node:path';
import { packageFile } from './install.js';

export const TARGETS = ['agents', 'claude', 'codex', 'cursor', 'windsurf'] as const;

export type Target = (typeof TARGETS)[number];

/** A path within the project, and one within the home folder. */
interface Places {
  project?: string;
  home: string;
}

const SHARED_SKILLS = { project: '.agents/skills', home: '.agents/skills' };

const CLIENTS: Record<Target, { skills: Required<Places>; settings?: Places }> = {
  agents: { skills: SHARED_SKILLS },
  claude: {
    skills: { project: '.claude/skills', home: '.claude/skills' },
    settings: { project: '.mcp.json', home: '.claude.json' },
  },
  codex: { skills: SHARED_SKILLS, settings: { project: '.codex/config.toml', home: '.codex/config.toml' } },
  cursor: {
    skills: { project: '.cursor/skills', home: '.cursor/skills' },
    settings: { project: '.cursor/mcp.json', home: '.cursor/mcp.json' },
  },
  windsurf: {
    skills: { project: '.windsurf/skills', home: '.codeium/windsurf/skills' },
    settings: { home: '.codeium/windsurf/mcp_config.json' },
  },
};

export function skillPath(target: Target, global: boolean): string {
  const { project, home } = CLIENTS[target].skills;
  return join(global ? join(homedir(), home) : resolve(project), 'belayer', 'SKILL.md');
}

/** What connects the client to `belayer mcp`, and the file to put it in if the client is known. */
export function mcpSettings(target: Target, global: boolean, app: string): { file?: string; text: string } {
  const { settings } = CLIENTS[target];
  const inProject = !global && (!settings || settings.project !== undefined);
  const file = settings && (inProject ? settings.project : `~/${settings.home}`);
  // A project's settings are shared with others. Personal ones apply in any folder, so they need whole paths.
  const { command, args } = inProject
    ? { command: 'npx', args: ['belayer', 'mcp', app] }
    : { command: process.execPath, args: [packageFile('dist/src/cli/main.js'), 'mcp', resolve(app)] };
  if (target !== 'codex')
    return { file, text: JSON.stringify({ mcpServers: { belayer: { command, args } } }, null, 2) };
  const lines = [
    '[mcp_servers.belayer]',
    `command = ${JSON.stringify(command)}`,
    `args = [${args.map((arg) => JSON.stringify(arg)).join(', ')}]`,
    // Codex allows 10 s, and the first start also brings up a Temporal server.
    'startup_timeout_sec = 60',
  ];
  return { file, text: lines.join('\n') };
}
