import {
  dangerous,
  type Effect,
  evaluates,
  ordinary,
  type Program,
  type ProgramTable,
  runsFile,
  setsVariable,
  starts,
  UNLISTED,
  when,
} from '../shell/effects.js';
import { Options } from '../shell/options.js';
import { type Arg, joined } from '../shell/words.js';

interface Wrapper {
  /** Its options that take a value. */
  valued?: string;
  /** Operands that come before the command, such as a time limit. */
  skip?: number;
  /** With no options but these it adds nothing, and is as read-only as its command. */
  harmless?: string;
  /** Options whose value is shell text. */
  script?: string;
  /** It joins its operands and hands them to a shell. */
  shell?: boolean;
  /** What it does itself. */
  effect?: Effect;
}

function wrapper({ valued = '', skip = 0, harmless, script = '', shell, effect = UNLISTED }: Wrapper = {}): Program {
  return (args) => {
    const syntax = { valued: `${valued} ${script}`, leading: true };
    const options = new Options(args, syntax);
    // Options may also follow the skipped operands, as in `ssh host -t command`.
    const rest = new Options(options.operands.slice(skip), syntax);
    const command = skip > 0 ? rest.operands : options.operands;
    const own = args.slice(0, args.length - command.length);
    const transparent = harmless !== undefined && options.hasOnly(harmless) && rest.hasOnly('');
    return [
      ...when(!transparent || own.some((arg) => !arg.known), effect),
      ...[...options.values(script), ...rest.values(script)].map((text) => evaluates('shell', text)),
      ...when(command.length > 0, shell ? evaluates('shell', joined(command)) : starts(command)),
    ];
  };
}

/** A program that starts a command only after one of these verbs, as `uv run` does. */
function afterVerb(verbs: Record<string, Program>): Program {
  return (args) => {
    const at = args.slice(0, 6).findIndex((arg) => Object.hasOwn(verbs, arg.text));
    return verbs[args[at]?.text ?? '']?.(args.slice(at + 1)) ?? [UNLISTED];
  };
}

function harm(does: string): Program {
  return () => [dangerous(does)];
}

const AS_ANOTHER_USER = dangerous("runs with another user's privileges");
const FETCHES_AND_RUNS = harm('downloads a package and runs it');
const REMOVES_CONTAINERS = harm('stops or removes containers or their data');

const packageBinary = wrapper({ valued: '-p --package -w --workspace', script: '-c --call' });
const inEnvironment = wrapper({ valued: '-n --name -p --prefix --python --with --project --directory --env-file' });
const inContainer = wrapper({
  valued:
    '-e --env --env-file -u --user -w --workdir -v --volume --mount -p --publish --name --network --platform -m --memory --entrypoint',
  skip: 1,
});

const ssh = wrapper({
  valued: '-B -b -c -D -E -e -F -I -i -J -L -l -m -O -o -p -Q -R -S -W -w',
  skip: 1,
  shell: true,
  effect: ordinary('connects to another machine'),
});

function withoutAssignments(args: readonly Arg[]): { assignments: readonly Arg[]; command: readonly Arg[] } {
  const at = args.findIndex((arg) => !/^[^=]+=|^-$/.test(arg.text));
  return at < 0 ? { assignments: args, command: [] } : { assignments: args.slice(0, at), command: args.slice(at) };
}

/** Programs that start another command, which is vetted in its turn. */
export const WRAPPERS: ProgramTable = {
  timeout: wrapper({ valued: '-s --signal -k --kill-after', skip: 1, harmless: '-s --signal -k --kill-after' }),
  nice: wrapper({ valued: '-n --adjustment', harmless: '-n --adjustment' }),
  stdbuf: wrapper({ valued: '-i -o -e', harmless: '-i -o -e' }),
  time: wrapper({ valued: '-f --format -o --output', harmless: '-p -v -f --format' }),
  builtin: wrapper({ harmless: '' }),
  'nohup setsid busybox toybox unbuffer caffeinate chronic fakeroot torsocks proxychains xvfb-run': wrapper(),
  exec: wrapper({ valued: '-a' }),
  ionice: wrapper({ valued: '-c -n -p' }),
  'taskset chrt': wrapper({ skip: 1 }),
  'strace ltrace valgrind': wrapper({ valued: '-e -o -p -s -u -E -P' }),
  flock: wrapper({ valued: '-w --timeout -E', skip: 1, script: '-c --command' }),
  script: wrapper({ skip: 1, script: '-c --command' }),
  watch: wrapper({ valued: '-n --interval', shell: true }),
  sshpass: wrapper({ valued: '-p -f -d -P' }),

  command: (args) => {
    const looksUp = args[0]?.known && /^-[vV]$/.test(args[0].text);
    return looksUp ? [] : wrapper({ harmless: '-p' })(args);
  },
  env: (args) => {
    const options = new Options(args, { valued: '-u --unset -C --chdir -S --split-string -a -P', leading: true });
    const split = options.values('-S --split-string');
    if (split.length > 0) return [UNLISTED, evaluates('shell', joined([...split, ...options.operands]))];
    const { assignments, command } = withoutAssignments(options.operands);
    return [
      ...when(!options.hasOnly('-0') || assignments.some((arg) => !arg.known), UNLISTED),
      ...assignments.flatMap((arg) => setsVariable(arg.text.split('=', 1)[0] ?? '')),
      starts(command),
    ];
  },
  ssh: (args) => {
    const effects = ssh(args);
    const local = args.flatMap((arg) => {
      const text = arg.text.replace(/^(-o)?(Proxy|Local|Remote)Command[= ]/i, '');
      return when(text !== arg.text, evaluates('shell', { ...arg, text }));
    });
    // Without a command, the remote shell runs whatever it is fed.
    return [...effects, ...local, ...when(!effects.some(({ kind }) => kind === 'evaluates'), runsFile('shell'))];
  },

  'sudo doas pkexec run0': (args) => {
    const valued = '-u --user -g --group -C -D -h -p -R -T -U';
    return [AS_ANOTHER_USER, starts(withoutAssignments(new Options(args, { valued, leading: true }).operands).command)];
  },
  'su runuser': (args) => {
    const scripts = new Options(args, { valued: '-c --command' }).values('-c --command');
    return [AS_ANOTHER_USER, ...scripts.map((text) => evaluates('shell', text))];
  },
  'chroot gosu': wrapper({ skip: 1, effect: dangerous('changes the root folder or the user') }),
  'nsenter unshare': wrapper({ valued: '-t --target', effect: dangerous('changes namespaces') }),

  screen: (args) => {
    const valued = '-S -c -e -h -p -t -T';
    const { operands } = new Options(args, { valued, leading: true });
    if (!new Options(args, { valued }).has('-X')) return [UNLISTED, starts(operands)];
    if (operands.some((arg) => /^(quit|kill)$/.test(arg.text))) return [dangerous('kills processes')];
    return afterVerb({ stuff: wrapper({ shell: true }), exec: wrapper(), screen: wrapper() })(operands);
  },
  tmux: (args) => {
    if (args.some((arg) => /^kill-?[a-z]+$/.test(arg.text))) return [dangerous('kills processes')];
    const at = args.findIndex((arg) => /^(new|neww|split|splitw|send|run|respawn)(-[a-z]+)?$/.test(arg.text));
    if (at < 0) return [UNLISTED];
    const { operands } = new Options(args.slice(at + 1), { valued: '-s -t -n -c -e -x -y -l -p', leading: true });
    return [UNLISTED, evaluates('shell', joined(operands.filter((arg) => !/^(Enter|C-m)$/.test(arg.text))))];
  },

  'npx bunx': (args) =>
    new Options(args, { leading: true }).has('-y --yes') ? FETCHES_AND_RUNS(args) : packageBinary(args),
  uvx: FETCHES_AND_RUNS,
  pipx: afterVerb({ run: FETCHES_AND_RUNS }),
  'npm pnpm yarn': afterVerb({ exec: packageBinary, dlx: FETCHES_AND_RUNS, unpublish: harm('deletes a release') }),
  'uv poetry pipenv pdm conda mamba micromamba': afterVerb({ run: inEnvironment }),
  bundle: afterVerb({ exec: wrapper() }),
  'docker podman nerdctl docker-compose': afterVerb({
    exec: inContainer,
    run: inContainer,
    ...Object.fromEntries(
      ['rm', 'rmi', 'remove', 'prune', 'kill', 'stop', 'restart', 'down'].map((verb) => [verb, REMOVES_CONTAINERS]),
    ),
  }),
  'kubectl oc': afterVerb({
    exec: wrapper({ valued: '-c --container -n --namespace', skip: 1 }),
    delete: harm('deletes cluster resources'),
    drain: harm('evicts workloads'),
  }),
};
