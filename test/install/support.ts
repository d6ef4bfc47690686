import { cp, mkdir, symlink } from 'node:fs/promises';
import { delimiter, join } from 'node:path';
import { fileURLToPath, pathToFileURL } from 'node:url';
import { startProcess } from '../support/cli.js';

export const root = fileURLToPath(new URL('../..', import.meta.url));

/** A shell in `cwd` whose `node` and `npm` are those in `bin`, and which sees none of this repository's packages. */
export function shellIn(cwd, bin) {
  const inherited = process.env.PATH.split(delimiter).filter((folder) => !folder.includes('node_modules'));
  const base = { PATH: [bin, ...inherited].filter(Boolean).join(delimiter), NODE_PATH: '', NODE_ENV: '' };
  const start = ([program, ...args], env) => startProcess(program, args, { cwd, env: { ...base, ...env } });
  /** Resolves to the output of a command that must succeed. */
  const must = async (command, env) => {
    const { code, stdout, stderr } = await start(command, env).exited;
    if (code !== 0) throw new Error(`${command.join(' ')} exited with ${code}:\n${stdout}\n${stderr}`);
    return stdout;
  };
  return { start, must };
}

/** Copies the working tree into `folder`, which is all that gets built. Returns what `npm install` takes for it. */
export async function publish(folder) {
  const copy = join(folder, 'belayer');
  await mkdir(copy);
  const list = async (...flags) => (await shellIn(root).must(['git', 'ls-files', '-z', ...flags])).split('\0');
  const deleted = new Set(await list('--deleted'));
  for (const file of await list('--cached', '--others', '--exclude-standard')) {
    if (!deleted.has(file)) await cp(join(root, file), join(copy, file));
  }
  const { must } = shellIn(copy);
  await must(['git', 'init', '--quiet']);
  await must(['git', 'add', '.']);
  await must(['git', '-c', 'user.name=test', '-c', 'user.email=test@example.com', 'commit', '--quiet', '-m', 'Copy']);

  await symlink(join(root, 'node_modules'), join(copy, 'node_modules'));
  const tarball = (await must(['npm', 'pack', '--silent', '--pack-destination', folder])).trim().split('\n').at(-1);
  return { tarball: join(folder, tarball), git: `git+${pathToFileURL(copy)}` };
}

/** Installs Node 24 from conda-forge under `folder`, and returns the folder of its programs. */
export async function installNode24(folder) {
  const prefix = join(folder, 'node-24');
  const channel = ['--override-channels', '--channel', 'conda-forge'];
  await shellIn(folder).must(['micromamba', 'create', '--yes', '--quiet', '--prefix', prefix, ...channel, 'nodejs=24']);
  return join(prefix, 'bin');
}
