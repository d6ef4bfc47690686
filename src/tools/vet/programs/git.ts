import {
  dangerous,
  type Effect,
  evaluates,
  type Program,
  starts,
  UNLISTED,
  unlessPinned,
  when,
} from '../shell/effects.js';
import { Options } from '../shell/options.js';
import { type Arg, joined } from '../shell/words.js';

const READS = new Set(
  'status log show diff blame shortlog describe grep ls-files ls-tree cat-file rev-parse rev-list merge-base show-ref'.split(
    ' ',
  ),
);
/** Options that make one of those write a file or start a program. */
const ACTS =
  '--output -O --open-files-in-pager --ext-diff --textconv --filters --show-signature --help --alternate-refs';

/** Subcommands that only list when they have no operands, and no options but these. */
const LISTS = new Map([
  ['branch', '-a -r -v --all --remotes --list --show-current'],
  ['tag', '-l --list'],
  ['remote', '-v --verbose'],
]);

const REWRITES = 'rewrites history';
const DISCARDS = 'discards uncommitted work';
const DELETES_REF = 'deletes or overwrites a branch or tag';

type Test = (options: Options, words: string[]) => boolean;
const always: Test = () => true;
const option =
  (names: string): Test =>
  (options) =>
    options.has(names);
const verb =
  (pattern: RegExp): Test =>
  (options) =>
    pattern.test(options.operands[0]?.text ?? '');

const HARMS: [subcommand: string, test: Test, does: string][] = [
  ['rebase', (options) => !options.has('--abort --continue --quit --show-current-patch'), REWRITES],
  ['filter-branch', always, REWRITES],
  ['filter-repo', always, REWRITES],
  ['commit', option('--amend'), REWRITES],
  ['reset', option('--hard --merge'), DISCARDS],
  ['reset', (options, words) => options.has('--soft --keep') || words.some(isOtherCommit), REWRITES],
  ['push', option('-f --force-with-lease --mirror -d --delete --prune'), 'overwrites or deletes remote history'],
  ['push', (_, words) => words.some((word) => /^[+:]./.test(word)), 'overwrites or deletes remote history'],
  ['clean', (options) => !options.has('-n --dry-run'), 'deletes untracked files'],
  ['rm', (options) => !options.has('--cached -n --dry-run'), 'deletes files'],
  ['checkout', (options, words) => options.has('-f --force -p --ours --theirs') || words.some(isPath), DISCARDS],
  ['checkout', (options) => options.operands.length > 1 && !options.has('--track -t'), DISCARDS],
  ['checkout', option('-B'), DELETES_REF],
  ['switch', option('-f --force --discard-changes'), DISCARDS],
  ['switch', option('-C'), DELETES_REF],
  ['restore', (options) => !options.has('-S --staged') || options.has('-W --worktree'), DISCARDS],
  ['stash', verb(/^(drop|clear)$/), 'deletes stashed work'],
  ['branch', option('-d -D --delete -f --force -M -C'), DELETES_REF],
  ['tag', option('-d --delete -f --force'), DELETES_REF],
  ['update-ref', always, DELETES_REF],
  ['replace', always, REWRITES],
  ['reflog', verb(/^(expire|delete|drop)$/), 'erases the means to recover lost commits'],
  ['gc', option('--prune'), 'erases the means to recover lost commits'],
  ['prune', always, 'erases the means to recover lost commits'],
  ['worktree', verb(/^remove$/), 'deletes a working tree'],
  ['submodule', verb(/^deinit$/), 'deletes a working tree'],
];

/** Settings whose value git hands to a shell. */
const COMMAND_SETTING = /^(?:alias\.[^=]+=!|core\.(?:pager|editor|sshCommand|fsmonitor)=|diff\.external=)/i;

function isOtherCommit(word: string): boolean {
  return /[~^]\d*$|@\{|^[\da-f]{7,40}$|^(origin|upstream)\/|^(main|master)$/.test(word);
}

/** A branch and a path look alike; this goes by `--`, a leading dot, a glob or a file extension. */
function isPath(word: string): boolean {
  return /^--$|^\.|\*|\.[a-z]{1,5}$|\/$/i.test(word);
}

function commandsWithin(subcommand: string, options: Options, rest: readonly Arg[]): Effect[] {
  const after = (word: string): readonly Arg[] => rest.slice(rest.findIndex((arg) => arg.text === word) + 1);
  const first = options.operands[0]?.text;
  if (subcommand === 'bisect' && first === 'run') return [starts(after('run'))];
  if (subcommand !== 'submodule' || first !== 'foreach') return [];
  return [evaluates('shell', joined(new Options(after('foreach'), { leading: true }).operands))];
}

export const git: Program = (args) => {
  const global = new Options(args, { valued: '-C -c --git-dir --work-tree --namespace', leading: true });
  const [name, ...rest] = global.operands;
  if (!name) return [UNLISTED];
  if (!name.known) return [dangerous('has a subcommand that is only known at run time')];

  const subcommand = name.text;
  const options = new Options(rest, { valued: '-m --message -b -c -F -e -o' });
  const words = rest.map((arg) => arg.text);
  const listing = LISTS.get(subcommand);
  const reads = listing
    ? options.hasOnly(listing) && options.operands.length === 0
    : READS.has(subcommand) && !rest.some((arg) => new Options([arg]).has(ACTS));
  return [
    ...HARMS.filter(([harmful, test]) => harmful === subcommand && test(options, words)).map(([, , does]) =>
      dangerous(does),
    ),
    ...(reads && global.hasOnly('--no-pager -P') ? unlessPinned(args) : [UNLISTED]),
    ...commandsWithin(subcommand, options, rest),
    ...global.values('-c').flatMap((setting) => {
      const text = setting.text.replace(COMMAND_SETTING, '');
      return when(text !== setting.text, evaluates('shell', { ...setting, text }));
    }),
  ];
};
