import { join } from 'node:path';
import type { Boundary } from './boundary.js';
import type { Settings } from './settings.js';

const SYSTEM = [
  ...['/bin', '/sbin', '/usr', '/System/Library', '/System/Cryptexes', '/System/Volumes/Preboot/Cryptexes'],
  ...['/Library/Apple', '/Library/Developer', '/Library/Frameworks', '/Applications/Xcode.app'],
  ...['bin', 'lib', 'opt', 'share', 'Cellar', 'etc/openssl@3'].map((folder) => `/opt/homebrew/${folder}`),
  ...['/private/etc/ssl', '/private/var/db/dyld', '/private/var/db/timezone', '/private/var/select'],
  ...['/dev/random', '/dev/urandom'],
];

const DEVICES = ['/dev/null', '/dev/zero', '/dev/fd', '/dev/stdout', '/dev/stderr'];

const BASE_RULES = `(version 1)
(deny default)
(allow process-exec process-fork file-read-metadata)
(allow signal process-info* (target same-sandbox))
(allow sysctl-read (sysctl-name-prefix "hw.") (sysctl-name-prefix "machdep.cpu.") (sysctl-name-prefix "kern.os")
  (sysctl-name "kern.version" "kern.hostname" "kern.argmax" "kern.maxfilesperproc" "kern.usrstack64"))
(allow mach-lookup (global-name "com.apple.system.opendirectoryd.libinfo"))
(allow file-read-data (literal "/"))`;

const NETWORK_RULES = `(allow system-socket)
(allow network-bind network-inbound (local ip))
(allow network-outbound (remote ip) (literal "/private/var/run/mDNSResponder"))`;

/** The macOS boundary, through the system's `sandbox-exec`. Untested: it has never been run on a Mac. */
export function seatbelt({ network }: Settings): Boundary {
  return ({ readable, scratch, workspace }) => {
    const temporary = join(scratch, 'tmp');
    const writable = [...DEVICES, temporary, ...(workspace ? [workspace] : [])];
    const paths = [...writable, ...SYSTEM, ...readable, scratch];
    // Paths are passed as parameters, so that none can be read as part of the profile.
    const rules = paths.map(
      (_, index) => `(allow file-read* ${index < writable.length ? 'file-write* ' : ''}(subpath (param "P${index}")))`,
    );
    const profile = [BASE_RULES, ...rules, network ? NETWORK_RULES : ''].join('\n');
    const parameters = paths.flatMap((path, index) => ['-D', `P${index}=${path}`]);
    return { temporary, namespaced: false, launcher: ['/usr/bin/sandbox-exec', '-p', profile, ...parameters] };
  };
}
