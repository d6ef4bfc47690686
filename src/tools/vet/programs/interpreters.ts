import {
  dangerous,
  evaluates,
  type Language,
  type Program,
  type ProgramTable,
  runsFile,
  starts,
  UNLISTED,
  when,
} from '../shell/effects.js';
import { Options } from '../shell/options.js';
import { type Arg, joined } from '../shell/words.js';

/** Runs the text of its `inline` options, or else the file that its first operand names, or else its input. */
function interpreter(language: Language, inline: string, valued = '', attached = ''): Program {
  return (args) => {
    const options = new Options(args, { valued: `${inline} ${valued}`, attached, leading: true });
    const texts = options.values(inline);
    return [
      UNLISTED,
      texts.length ? evaluates(language, joined(texts, '\n')) : runsFile(language, options.operands[0]),
    ];
  };
}

const shell: Program = (args) => {
  const signed = args.map((arg) => (/^\+[a-zA-Z]+$/.test(arg.text) ? { ...arg, text: `-${arg.text.slice(1)}` } : arg));
  const options = new Options(signed, { valued: '-o -O --rcfile --init-file', leading: true });
  const [first] = options.operands;
  if (options.has('-c')) return first ? [UNLISTED, evaluates('shell', first)] : [UNLISTED];
  return options.has('-n') ? [UNLISTED] : [UNLISTED, runsFile('shell', options.has('-s') ? undefined : first)];
};

const python: Program = (args) => {
  // Whatever follows `-c text` or `-m module` belongs to that program.
  const at = args.findIndex((arg) => /^-[a-zA-Z]*[cm]$/.test(arg.text));
  const own = at < 0 ? args : args.slice(0, at + 2);
  const isModule = new Options(own, { valued: '-c -m -W -X', leading: true }).has('-m');
  return isModule ? [UNLISTED] : interpreter('python', '-c', '-W -X')(own);
};

function node(language: Language): Program {
  const run = interpreter(language, '-e --eval -p --print', '-r --require --import --loader --input-type');
  return (args) => run(args.map((arg) => (arg.text === '-pe' ? { ...arg, text: '-p' } : arg)));
}

function sqlClient(inline: string, statementsAfter = Number.POSITIVE_INFINITY): Program {
  return (args) => {
    const options = new Options(args, { valued: inline, attached: '-p -u -U -h -d -D' });
    const texts = [...options.values(inline), ...options.operands.slice(statementsAfter)];
    return [UNLISTED, texts.length ? evaluates('sql', joined(texts, ';')) : runsFile('sql')];
  };
}

/** Programs and builtins that run text as a program. */
export const INTERPRETERS: ProgramTable = {
  'sh bash dash ash ksh mksh zsh csh tcsh fish rbash': shell,
  'source .': ([path]) => [UNLISTED, runsFile('shell', path)],
  eval: (args) => [UNLISTED, evaluates('shell', joined(args[0]?.text === '--' ? args.slice(1) : args))],
  trap: (args) => {
    const [handler, signal] = new Options(args, { leading: true }).operands;
    return handler && signal ? [UNLISTED, evaluates('shell', handler)] : [UNLISTED];
  },
  'at batch': (args) => [UNLISTED, runsFile('shell', new Options(args, { valued: '-f' }).values('-f')[0])],
  'mapfile readarray': (args) => [
    UNLISTED,
    ...new Options(args, { valued: '-C' }).values('-C').map((text) => evaluates('shell', text)),
  ],
  hash: (args) => [UNLISTED, starts(new Options(args, { valued: '-p' }).values('-p'))],
  enable: (args) => [UNLISTED, ...when(new Options(args).has('-f'), dangerous('loads native code into the shell'))],

  'python pypy': python,
  'node nodejs': node('javascript'),
  'tsx ts-node bun': node('typescript'),
  deno: (args) => {
    const [verb, subject] = new Options(args).operands as (Arg | undefined)[];
    if (!subject) return [UNLISTED];
    return [UNLISTED, verb?.text === 'eval' ? evaluates('typescript', subject) : runsFile('typescript', subject)];
  },
  perl: interpreter('other', '-e -E', '', '-i -I -M -m -F -x'),
  ruby: interpreter('other', '-e', '-r -I', '-i -F'),
  php: interpreter('other', '-r', '-d'),
  'lua luajit Rscript julia osascript tclsh': interpreter('other', '-e'),
  expect: interpreter('other', '-c'),
  'pwsh powershell': () => [dangerous('runs a language that cannot be vetted')],

  psql: sqlClient('-c --command'),
  'mysql mariadb': sqlClient('-e --execute'),
  'sqlite duckdb': sqlClient('-c', 1),
  'mongo mongosh': (args) => [
    UNLISTED,
    ...new Options(args, { valued: '--eval' }).values('--eval').map((text) => evaluates('other', text)),
  ],
};

const HARMFUL_WORD =
  /(?<![$@%\w])(system|exec|execute|shell_exec|passthru|popen|spawn|qx|eval|syscall|unlink|rmdir|rmtree|remove_tree|rm_rf?|truncate|kill|chmod|chown|drop|dropDatabase|deleteMany)\b|\b(File|FileUtils|os)\.(delete|rm|remove)|`|%x[({[]|do shell script/;

/** Perl, Ruby and the like have no parser here, so this goes by their words, and errs towards asking. */
export function harmfulWordIn(program: string): string | undefined {
  return HARMFUL_WORD.exec(program)?.[0];
}
