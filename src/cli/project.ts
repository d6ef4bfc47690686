/** The state that the commands run in one folder share. */
import { readFile, rename, writeFile } from 'node:fs/promises';
import { join } from 'node:path';

export const PROJECT_DIRECTORY = '.belayer';

const NOTE = join(PROJECT_DIRECTORY, 'dev.json');

/** What `dev` last served, so that the commands beside it need no flags. */
export interface DevNote {
  taskQueue: string;
  /** The app's path, only if it has a data converter. */
  app?: string;
}

export async function writeDevNote(note: DevNote): Promise<void> {
  const draft = `${NOTE}.${process.pid}`;
  await writeFile(draft, `${JSON.stringify({ version: 1, ...note }, null, 2)}\n`);
  await rename(draft, NOTE);
}

/** A note that is missing, damaged or of another version counts as none. */
export async function readDevNote(): Promise<DevNote | undefined> {
  try {
    const note = JSON.parse(await readFile(NOTE, 'utf8'));
    return note.version === 1 ? note : undefined;
  } catch {
    return undefined;
  }
}
