import { createHash } from 'node:crypto';
import { mkdir, readFile, writeFile } from 'node:fs/promises';
import { createRequire } from 'node:module';
import { dirname, join } from 'node:path';

export type Installed = 'created' | 'updated' | 'current' | 'edited';

/** The last line of an installed skill. Its hash tells an older release's file from one that the user changed. */
const STAMP = /\n<!-- belayer-skill v1 sha256:(\w+) -->\s*$/;

export function packageFile(path: string): string {
  return join(dirname(createRequire(import.meta.url).resolve('belayer/package.json')), path);
}

export function stamped(text: string): string {
  return `${text}\n<!-- belayer-skill v1 sha256:${hashOf(text)} -->\n`;
}

/** Writes the skill to `path`, unless the file there is `edited`: anything but what some release of ours wrote. */
export async function installSkill(path: string): Promise<Installed> {
  const wanted = stamped(await readText(packageFile('assets/skill/SKILL.md')));
  const present = await readText(path).catch((error) => {
    if (error.code !== 'ENOENT') throw error;
  });
  if (present === wanted) return 'current';
  if (present !== undefined && STAMP.exec(present)?.[1] !== hashOf(present.replace(STAMP, ''))) return 'edited';
  await mkdir(dirname(path), { recursive: true });
  await writeFile(path, wanted);
  return present === undefined ? 'created' : 'updated';
}

/** Git and editors add byte order marks and change line endings. Neither is an edit. */
async function readText(path: string): Promise<string> {
  return new TextDecoder().decode(await readFile(path)).replaceAll('\r\n', '\n');
}

function hashOf(text: string): string {
  return createHash('sha256').update(text).digest('hex').slice(0, 16);
}
