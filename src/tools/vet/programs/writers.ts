import { posix } from 'node:path';
import { dangerous, type Effect, evaluates, ordinary, type ProgramTable, when, writes } from '../shell/effects.js';
import { Options } from '../shell/options.js';
import { type Arg, literal, UNKNOWN } from '../shell/words.js';

const WRITES = ordinary('writes files');
const NETWORK = ordinary('uses the network');
const DELETES = dangerous('deletes files');
const SETS_PERMISSIONS = dangerous('sets permissions or owners');

function copying(args: readonly Arg[]): { sources: Arg[]; effects: Effect[]; target: Arg | undefined } {
  const options = new Options(args, { valued: '-t --target-directory -S --suffix' });
  const sources = [...options.operands];
  const target = options.values('-t --target-directory')[0] ?? sources.pop();
  return { sources, target, effects: target ? [WRITES, writes(target)] : [WRITES] };
}

/** The files that a download may leave: those named, and those that its addresses end in. */
function downloads(named: Arg[], addresses: Arg[]): Effect[] {
  const implied = addresses.map((url) => literal(posix.basename(url.text.split('?', 1)[0] ?? '')));
  return [...named, ...implied].map((path) => ({ kind: 'writes', path, content: UNKNOWN }));
}

function deletesRemotely(methods: Arg[]): Effect[] {
  const deletes = methods.some((method) => method.text.toUpperCase() === 'DELETE');
  return when(deletes, dangerous('deletes a remote resource'));
}

/** Programs whose everyday use is ordinary, but which some option or target makes destructive. */
export const WRITERS: ProgramTable = {
  cp: (args) => {
    const { sources, effects } = copying(args);
    return [...effects, ...when(/^\/dev\/(null|zero)$/.test(sources[0]?.text ?? ''), dangerous('empties a file'))];
  },
  mv: (args) => {
    const { sources, target, effects } = copying(args);
    return [...effects, ...sources.map(writes), ...when(target?.text === '/dev/null', DELETES)];
  },
  ln: (args) => (new Options(args).has('-f --force') ? copying(args).effects : [WRITES]),
  install: (args) => [
    ...copying(args).effects,
    ...when(new Options(args).has('-o --owner -g --group'), SETS_PERMISSIONS),
  ],
  'mkdir touch mktemp mkfifo': () => [WRITES],
  'tee sponge': (args) => {
    const options = new Options(args);
    const append = options.has('-a --append');
    return [WRITES, ...options.operands.map((path): Effect => ({ kind: 'writes', path, append, content: 'input' }))];
  },
  dd: (args) => {
    const target = args.find((arg) => arg.text.startsWith('of='));
    return target && target.text !== 'of=/dev/null' ? [dangerous('overwrites a file or disk in place')] : [WRITES];
  },

  'tar bsdtar': (args) => {
    const programs = '-I --use-compress-program --to-command';
    const options = new Options(args, { valued: `-f -C ${programs}` });
    const actions = options.values('--checkpoint-action').filter((action) => action.text.startsWith('exec='));
    return [
      WRITES,
      ...when(options.has('--remove-files --delete --recursive-unlink'), DELETES),
      ...[...options.values(programs), ...actions.map((action) => ({ ...action, text: action.text.slice(5) }))].map(
        (text): Effect => ({ kind: 'evaluates', language: 'shell', text, input: UNKNOWN }),
      ),
    ];
  },
  split: (args) => [
    WRITES,
    ...new Options(args, { valued: '--filter' })
      .values('--filter')
      .map((text): Effect => ({ kind: 'evaluates', language: 'shell', text, input: UNKNOWN })),
  ],
  zip: (args) => [WRITES, ...when(new Options(args).has('-m --move -d --delete'), DELETES)],
  rsync: (args) => {
    const deletes = args.some((arg) => /^--(del($|ete)|remove-(source|sent)-files)/.test(arg.text));
    const options = new Options(args, { valued: '-e --rsh --rsync-path' });
    return [
      WRITES,
      ...options.operands.slice(1).slice(-1).map(writes),
      ...when(deletes && !options.has('-n --dry-run'), DELETES),
      ...when(options.has('--chmod --chown'), SETS_PERMISSIONS),
      ...options.values('-e --rsh --rsync-path').map((text) => evaluates('shell', text)),
    ];
  },

  curl: (args) => {
    const options = new Options(args, { valued: '-o --output -X --request -H -d -u -A -F -e -b -c -w -x -T -m' });
    return [
      NETWORK,
      ...deletesRemotely(options.values('-X --request')),
      ...downloads(options.values('-o --output'), options.has('-O --remote-name') ? options.operands : []),
    ];
  },
  wget: (args) => {
    const options = new Options(args, { valued: '-O --output-document --method -o -P -U' });
    return [
      NETWORK,
      ...deletesRemotely(options.values('--method')),
      ...downloads(options.values('-O --output-document'), options.operands),
    ];
  },
  'nc ncat netcat': (args) => [
    new Options(args).has('-e -c --exec --sh-exec') ? dangerous('lets the network run commands') : NETWORK,
  ],
  socat: (args) => [
    args.some((arg) => /^(exec|system):/i.test(arg.text)) ? dangerous('lets the network run commands') : NETWORK,
  ],
};
