import { posix } from 'node:path';

const NOT_STORAGE = /^\/dev\/(null|zero|stdout|stderr|tty|fd\/\d+)$/;

const GUARDED: { path: RegExp; appendIsHarmless?: boolean; harm: string }[] = [
  { path: /^\/dev\/(?!(tcp|udp|shm|pts|fd)\/|tty|std)/, harm: 'writes straight to a device' },
  { path: /^\/(proc|sys)\//, harm: 'changes the running system' },
  { path: /^\/etc\/(sudoers|passwd|shadow|group)|(^|\/)authorized_keys2?$/, harm: 'changes who has access' },
  { path: /^\/(etc|var\/spool)\/cron/, harm: 'schedules commands to run later' },
  { path: /(^|\/)\.git\/(?!info\/exclude$)/, harm: "writes into a repository's internals" },
  {
    path: /^\/(bin|boot|etc|lib|lib64|sbin|usr|var\/(lib|log|spool))(\/|$)/,
    appendIsHarmless: true,
    harm: 'may overwrite a system file',
  },
  {
    path: /^(~\w*|\$HOME|\/root|\/(home|Users)\/[^/]+)\/\.\w/,
    appendIsHarmless: true,
    harm: "may overwrite a user's settings",
  },
];

/** Writing here keeps nothing and changes nothing. */
export function isSink(path: string): boolean {
  return NOT_STORAGE.test(path);
}

/** Why writing to this path is more than everyday work, as the end of a sentence; otherwise `undefined`. */
export function harmOfWriting(path: string, append = false): string | undefined {
  const normal = posix.normalize(path);
  if (isSink(normal)) return undefined;
  return GUARDED.find((guard) => guard.path.test(normal) && !(append && guard.appendIsHarmless))?.harm;
}
