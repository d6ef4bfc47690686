import { execFile } from 'node:child_process';
import { realpath } from 'node:fs/promises';
import { basename, dirname, join } from 'node:path';
import { promisify } from 'node:util';

/** The worker's own Node and the first `python3` on its PATH, which may well be installed under a home folder. */
export interface Interpreters {
  node: string;
  python?: string;
  /** What they need to read. */
  paths: string[];
}

/** A prefix can be `~` or `~/.local`, and even a tidy one keeps registry tokens in `etc`: show only its programs. */
const PREFIX_PARTS = ['bin', 'lib', 'lib64', 'pyvenv.cfg'];

const WHERE_IS_PYTHON = 'import json, sys; print(json.dumps([sys.executable, sys.prefix, sys.base_prefix]))';

let found: Promise<Interpreters> | undefined;

export function findInterpreters(): Promise<Interpreters> {
  found ??= find();
  return found;
}

async function find(): Promise<Interpreters> {
  const node = process.execPath;
  const [python, ...pythonPrefixes] = await askPython();
  const executables = python ? [node, python, await realpath(python)] : [node];
  const prefixes = executables.filter((path) => basename(dirname(path)) === 'bin').map((path) => join(path, '../..'));
  const parts = [...prefixes, ...pythonPrefixes].flatMap((prefix) => PREFIX_PARTS.map((part) => join(prefix, part)));
  return { node, python, paths: [...new Set([...parts, ...executables])] };
}

/** What is on the PATH may be a version manager's shim, so only the interpreter itself knows where it lives. */
async function askPython(): Promise<string[]> {
  try {
    const { stdout } = await promisify(execFile)('python3', ['-I', '-c', WHERE_IS_PYTHON], { timeout: 60_000 });
    return JSON.parse(stdout);
  } catch {
    // Python is optional. A call that needs it is told so.
    return [];
  }
}
