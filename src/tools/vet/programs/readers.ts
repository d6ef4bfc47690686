import { type Program, type ProgramTable, setsVariable, UNLISTED, unlessPinned, when } from '../shell/effects.js';
import { Options } from '../shell/options.js';
import { joined } from '../shell/words.js';

const always: Program = () => [];

/** Read-only unless one of these options is given. */
function unless(options: string): Program {
  return (args) => [
    ...unlessPinned(args),
    ...when(
      args.some((arg) => new Options([arg]).has(options)),
      UNLISTED,
    ),
  ];
}

/** Read-only with no options but these, and no more operands than this: a further one would name an output file. */
function only(flags: string, valued = '', maxOperands = Number.POSITIVE_INFINITY): Program {
  return (args) => {
    const options = new Options(args, { valued });
    const counted = maxOperands === Number.POSITIVE_INFINITY || args.every((arg) => arg.known);
    // Where options end at the first operand, as on BSD, everything after it is an operand too.
    const first = options.operands[0];
    const operands = first ? args.length - args.indexOf(first) : 0;
    const fits = options.hasOnly(`${flags} ${valued}`) && counted && operands <= maxOperands;
    return [...unlessPinned(args), ...when(!fits, UNLISTED)];
  };
}

/**
 * The allow-list. Without a sandbox these run unasked, so a program belongs here only with every way shut in which
 * it could write, start another program or use the network. `find`, `sed`, `awk` and `git` have their own files.
 */
export const READERS: ProgramTable = {
  'cat tac nl head tail wc od hexdump strings rev fold fmt expand unexpand column pr': always,
  'cut paste join comm tr grep egrep fgrep diff cmp jq zcat bzcat xzcat': always,
  'md5sum sha1sum sha224sum sha256sum sha384sum sha512sum b2sum cksum sum': always,
  'ls stat du df pwd basename dirname readlink realpath which whereis type': always,
  'id groups whoami logname who w users uname arch nproc uptime free ps pgrep pstree printenv locale tty': always,
  'echo seq expr yes cal sleep true false : cd pushd popd dirs exit return break continue shift': always,

  sort: unless('-o --output -T --temporary-directory --compress-program'),
  shuf: unless('-o --output'),
  base64: unless('-o --output'),
  tree: unless('-o -R'),
  file: unless('-C --compile -z -Z --uncompress --uncompress-noreport'),
  rg: unless('--pre --hostname-bin -z --search-zip'),
  uniq: only('-c -d -D -i -u -z --count --repeated --unique --ignore-case', '-f -s -w', 1),
  xxd: only('-b -i -p -u', '', 1),
  hostname: only('-f -s -i -I -d', '', 0),
  set: (args) => {
    const { text, known } = joined(args);
    return when(!known || !/^(-[eux]*(o pipefail)?( |$))*$/.test(text), UNLISTED);
  },

  date: (args) => {
    const options = new Options(args, { valued: '-d --date -r --reference', attached: '-I' });
    const prints = options.hasOnly('-d --date -r --reference -I --iso-8601 -R --rfc-3339 -u --utc');
    const formats = options.operands.every((arg) => arg.text.startsWith('+'));
    return [...unlessPinned(args), ...when(!prints || !formats, UNLISTED)];
  },

  // `printf -v`, `%n` and `test -v` take a variable's name, and bash runs substitutions in a name's subscript.
  printf: ([format]) => when(!format?.known || /^-|%[^a-zA-Z%]*[hjlLtz]*n/.test(format.text), UNLISTED),
  'test [': (args) => {
    const operands = args.filter((arg) => arg.text !== ']');
    return [
      ...unlessPinned(operands),
      ...when(
        operands.some((arg) => /^-[vR]$/.test(arg.text)),
        UNLISTED,
      ),
    ];
  },
  read: (args) => {
    const options = new Options(args, { valued: '-d -n -N -t', leading: true });
    const plain = options.hasOnly('-r -d -n -N -t') && args.every((arg) => arg.known);
    return [...when(!plain, UNLISTED), ...options.operands.flatMap((name) => setsVariable(name.text))];
  },
};
