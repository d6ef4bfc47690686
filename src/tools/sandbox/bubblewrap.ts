import { existsSync } from 'node:fs';
import { type Boundary, INFO_FD } from './boundary.js';
import { MB, type Settings } from './settings.js';

const PROGRAM_FOLDERS = ['bin', 'sbin', 'lib', 'lib32', 'lib64', 'libexec', 'include', 'share'];

/** Listed one by one because images keep applications in `/usr/src`, and hosts keep credentials in `/etc`. */
const SYSTEM = [
  ...['/bin', '/sbin', '/lib', '/lib32', '/lib64'],
  ...['/usr', '/usr/local'].flatMap((prefix) => PROGRAM_FOLDERS.map((folder) => `${prefix}/${folder}`)),
  ...['alternatives', 'ld.so.cache', 'localtime', 'os-release', 'mime.types', 'fonts'].map(inEtc),
  ...['passwd', 'group', 'nsswitch.conf', 'protocols', 'services'].map(inEtc),
  ...['ssl/certs', 'ssl/cert.pem', 'ssl/openssl.cnf', 'pki/tls/certs', 'pki/ca-trust'].map(inEtc),
];

const NETWORK = ['hosts', 'resolv.conf'].map(inEtc);

/** The Linux boundary: new namespaces of every kind around an empty, read-only root. Needs bubblewrap 0.8. */
export function bubblewrap(bwrap: string, { network, limits }: Settings): Boundary {
  const system = [...SYSTEM, ...(network ? NETWORK : [])].filter((path) => existsSync(path));
  // These folders live in memory, but in no process's, so they need a bound of their own.
  const inMemory = (path: string): string[] => ['--size', `${(limits.memoryMb * MB) / 2}`, '--tmpfs', path];

  return ({ readable, scratch, workspace }) => ({
    temporary: '/tmp',
    namespaced: true,
    launcher: [
      bwrap,
      ...['--unshare-all', '--unshare-user', '--disable-userns', ...(network ? ['--share-net'] : [])],
      // Without this a root worker's commands would keep its capabilities.
      ...['--cap-drop', 'ALL'],
      ...['--as-pid-1', '--die-with-parent', '--new-session', '--hostname', 'sandbox', '--info-fd', `${INFO_FD}`],
      ...['--proc', '/proc', '--dev', '/dev', ...inMemory('/dev/shm'), ...inMemory('/tmp')],
      // A command could swap a path in the workspace for a link, and have the next one mount whatever it points at.
      ...outermost([...system, ...readable, scratch])
        .filter((path) => !(workspace && isWithin(path, workspace)))
        .flatMap((path) => ['--ro-bind-try', path, path]),
      ...(workspace ? ['--bind', workspace, workspace] : []),
      ...['/proc', '/dev', '/'].flatMap((path) => ['--remount-ro', path]),
      ...['--chdir', workspace ?? '/tmp', '--'],
    ],
  });
}

function inEtc(name: string): string {
  return `/etc/${name}`;
}

function outermost(paths: string[]): string[] {
  const unique = [...new Set(paths)];
  return unique.filter((path) => !unique.some((other) => other !== path && isWithin(path, other)));
}

function isWithin(path: string, folder: string): boolean {
  return `${path}/`.startsWith(`${folder}/`);
}
