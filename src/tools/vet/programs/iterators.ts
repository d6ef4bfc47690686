import {
  dangerous,
  type Effect,
  evaluates,
  type ProgramTable,
  runsFile,
  starts,
  UNLISTED,
  unlessPinned,
  when,
  writes,
} from '../shell/effects.js';
import { Options } from '../shell/options.js';
import { type Arg, joined, UNKNOWN } from '../shell/words.js';

/** Tests of `find` whose value may look like an action, as in `-name -delete`. */
const FIND_VALUED = /^-(i?name|i?path|i?regex|i?wholename|i?lname|printf)$/;
/** With a space missing or a typographic dash `find` would refuse it, but what was meant is still worth a warning. */
const MISTYPED_ACTION = /(.-|[–—])exec(dir)?$/;

const XARGS_VALUED =
  '-a -d -E -I -J -L -n -P -R -s -S --arg-file --delimiter --max-args --max-procs --max-chars --process-slot-var';
const XARGS_HARMLESS = '-0 -r -t -d -I -L -n -P --null --no-run-if-empty --delimiter --max-args --max-procs';

const PARALLEL_VALUED =
  '-a -C -d -E -I -j -L -n -N -P -S --arg-file --colsep --delay --delimiter --jobs --joblog --max-args --results --sshlogin --tagstring --timeout --halt --block';

/** The command, with every word that holds the placeholder marked as only known at run time. */
function filled(command: readonly Arg[], placeholder: string, mayBeOption: boolean): Arg[] {
  return command.map((arg) =>
    arg.text.includes(placeholder) ? { ...arg, known: false, loose: arg.loose || mayBeOption } : arg,
  );
}

function find(args: readonly Arg[]): Effect[] {
  const effects = unlessPinned(args);
  for (let at = 0; at < args.length; at++) {
    const text = args[at]?.text ?? '';
    if (/^-(exec|execdir|ok|okdir)$/.test(text)) {
      const command = commandFrom(args, at + 1);
      at += command.length + 1;
      // A word that is not known, or a stray `+`, may end the command sooner than it seems to.
      const plain = text === '-exec' && command.every((arg) => arg.known && arg.text !== '+');
      effects.push(starts(filled(command, '{}', false)), ...when(!plain, UNLISTED));
    } else if (MISTYPED_ACTION.test(text) && !args[at + 1]?.text.startsWith('-')) {
      effects.push(UNLISTED, starts(filled(commandFrom(args.slice(at + 1, at + 20), 0), '{}', false)));
    } else if (text.trim() === '-delete' && !FIND_VALUED.test(args[at - 1]?.text ?? '')) {
      effects.push(dangerous('deletes the files that it finds'));
    } else if (/^-(fprint|fprint0|fprintf|fls)$/.test(text)) effects.push(UNLISTED, writes(args[at + 1] ?? UNKNOWN));
    else if (text === '-files0-from' || text === '-delete') effects.push(UNLISTED);
  }
  return effects;
}

function commandFrom(args: readonly Arg[], start: number): Arg[] {
  const ends = (at: number): boolean =>
    args[at]?.text === ';' || (args[at]?.text === '+' && args[at - 1]?.text === '{}');
  let end = start;
  while (end < args.length && !ends(end)) end++;
  return args.slice(start, end);
}

function xargs(args: readonly Arg[]): Effect[] {
  const options = new Options(args, { valued: XARGS_VALUED, attached: '-e -i -l', leading: true });
  const command = options.operands;
  const own = args.slice(0, args.length - command.length);
  const placeholder = options.values('-I -J -i --replace').at(-1);
  // A later `-n` or `-L` cancels the placeholder, and the input is appended after all.
  const appended = !placeholder || options.has('-n -L -l --max-args') ? [UNKNOWN] : [];
  return [
    ...when(!options.hasOnly(XARGS_HARMLESS) || own.some((arg) => !arg.known), UNLISTED),
    ...when(
      command.length > 0,
      starts([...(placeholder ? filled(command, placeholder.text || '{}', true) : command), ...appended]),
    ),
  ];
}

/** GNU parallel quotes what it fills in, so its command is shell text that is known. */
function parallel(args: readonly Arg[]): Effect[] {
  const { operands } = new Options(args, { valued: PARALLEL_VALUED, leading: true });
  const end = operands.findIndex((arg) => arg.text.startsWith(':::'));
  const command = end < 0 ? operands : operands.slice(0, end);
  if (operands.length === 0) return [UNLISTED, runsFile('shell')];
  if (command.length === 0) return [UNLISTED, ...operands.slice(1).map((text) => evaluates('shell', text))];
  const script = joined(command);
  return [UNLISTED, evaluates('shell', { ...script, text: script.text.replace(/\{[\d./#%]*\}/g, '$${_}') })];
}

function fd(args: readonly Arg[]): Effect[] {
  const at = args.findIndex((arg) => /^(-[a-zA-Z]*[xX]|--exec|--exec-batch)$/.test(arg.text));
  return [UNLISTED, ...when(at >= 0, starts([...filled(args.slice(at + 1), '{', false), UNKNOWN]))];
}

/** Programs that start a command for each file or line. */
export const ITERATORS: ProgramTable = { find, xargs, parallel, 'fd fdfind': fd };
