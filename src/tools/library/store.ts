/**
 * A library on disk. `versions/<hash>.json` holds a definition and never changes; `current/<name>.json` points at one.
 * Each file appears by a rename, so workers need no lock: of two that write a name at once, the later one wins.
 */
import { createHash, randomUUID } from 'node:crypto';
import { mkdir, open, readdir, readFile, rename, rm, unlink, writeFile } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { type LibraryTool, type LibraryToolDefinition, TOOL_NAME } from './definition.js';

const FORMAT = 1;
const VERSION = /^[0-9a-f]{32}$/;

export class LibraryStore {
  readonly #directory: string;

  constructor(directory: string) {
    this.#directory = directory;
  }

  async prepare(): Promise<void> {
    for (const folder of ['current', 'versions']) await mkdir(join(this.#directory, folder), { recursive: true });
  }

  async put(definition: LibraryToolDefinition): Promise<LibraryTool> {
    const tool = versioned(definition);
    await this.prepare();
    await write(this.#versionPath(tool.version), tool);
    await write(this.#currentPath(tool.name), { version: tool.version });
    return tool;
  }

  /** The current version, or the given one even if the tool has since been replaced or removed. */
  async get(name: string, version?: string): Promise<LibraryTool | undefined> {
    if (!TOOL_NAME.test(name)) return undefined;
    if (version !== undefined) {
      const tool = await this.#version(version);
      return tool?.name === name ? tool : undefined;
    }
    const path = this.#currentPath(name);
    const pointer = await read<{ version?: string }>(path);
    if (!pointer) return undefined;
    const tool = await this.get(name, String(pointer.version));
    if (!tool) throw damaged(path, 'it points at no version of this tool');
    return tool;
  }

  async names(): Promise<string[]> {
    const files = (await readdir(join(this.#directory, 'current')).catch(unlessMissing)) ?? [];
    return files
      .filter((file) => file.endsWith('.json'))
      .map((file) => file.slice(0, -'.json'.length).replace(/\+([a-z])/g, (_, letter) => letter.toUpperCase()))
      .filter((name) => TOOL_NAME.test(name))
      .sort();
  }

  async remove(name: string): Promise<boolean> {
    if (!TOOL_NAME.test(name)) return false;
    return (await unlink(this.#currentPath(name)).then(() => true, unlessMissing)) ?? false;
  }

  async #version(version: string): Promise<LibraryTool | undefined> {
    if (!VERSION.test(version)) return undefined;
    const path = this.#versionPath(version);
    const stored = await read<LibraryToolDefinition>(path);
    const tool = stored && versioned(stored);
    if (tool && tool.version !== version) throw damaged(path, 'it was changed after the tool was admitted');
    return tool;
  }

  #versionPath(version: string): string {
    return join(this.#directory, 'versions', `${version}.json`);
  }

  /** Capitals are spelled out, so that `Sum` and `sum` stay two tools where file names ignore case. */
  #currentPath(name: string): string {
    return join(this.#directory, 'current', `${name.replace(/[A-Z]/g, (letter) => `+${letter.toLowerCase()}`)}.json`);
  }
}

function versioned({ name, description, parameters, language, code, testInput }: LibraryToolDefinition): LibraryTool {
  const definition = { name, description, parameters, language, code, testInput };
  return { ...definition, version: createHash('sha256').update(JSON.stringify(definition)).digest('hex').slice(0, 32) };
}

async function write(path: string, record: object): Promise<void> {
  const draft = `${path}.${randomUUID()}.tmp`;
  try {
    await writeFile(draft, `${JSON.stringify({ format: FORMAT, ...record }, null, 2)}\n`, { flush: true });
    await rename(draft, path);
  } catch (error) {
    await rm(draft, { force: true });
    throw error;
  }
  // A rename is durable only once its folder is, and a pointer must not outlast the version it points at.
  const folder = await open(dirname(path));
  await folder.sync().finally(() => folder.close());
}

async function read<Content>(path: string): Promise<Content | undefined> {
  const bytes = await readFile(path).catch(unlessMissing);
  if (!bytes) return undefined;
  let record: (Content & { format?: unknown }) | null;
  try {
    record = JSON.parse(new TextDecoder().decode(bytes));
  } catch {
    throw damaged(path, 'it is not JSON');
  }
  if (typeof record?.format !== 'number') throw damaged(path, 'it names no format');
  if (record.format !== FORMAT) {
    throw new Error(`${path} has format ${record.format}, and this Belayer reads format ${FORMAT}. Upgrade Belayer.`);
  }
  return record;
}

function damaged(path: string, how: string): Error {
  return new Error(`${path} is damaged: ${how}. Create the tool again, or remove it.`);
}

function unlessMissing(error: NodeJS.ErrnoException): undefined {
  if (error.code !== 'ENOENT') throw error;
}
