import type { CodeLanguage } from '../vetting.js';
import type { Arg } from './words.js';

export type Language = CodeLanguage | 'shell' | 'sql' | 'other';

/** One thing that a command would do. A command with no effects is read-only. */
export type Effect =
  /** `does` completes a sentence that begins with the command. */
  | { kind: 'dangerous' | 'ordinary'; does: string }
  /** `content` is given where it is, or may be, a program: `'input'` is the command's standard input. */
  | { kind: 'writes'; path: Arg; append?: boolean; content?: Arg | 'input' }
  | { kind: 'starts'; command: readonly Arg[] }
  /** `input` is what the text reads, if not the command's own input. */
  | { kind: 'evaluates'; language: Language; text: Arg; input?: Arg }
  /** No `path` means standard input. */
  | { kind: 'runsFile'; language: Language; path: Arg | undefined };

/** What a program would do with these arguments. */
export type Program = (args: readonly Arg[]) => Effect[];

/** Keys are program names, separated by spaces. */
export type ProgramTable = Record<string, Program>;

export const dangerous = (does: string): Effect => ({ kind: 'dangerous', does });
export const ordinary = (does: string): Effect => ({ kind: 'ordinary', does });
export const starts = (command: readonly Arg[]): Effect => ({ kind: 'starts', command });
export const writes = (path: Arg): Effect => ({ kind: 'writes', path });
export const evaluates = (language: Language, text: Arg): Effect => ({ kind: 'evaluates', language, text });
export const runsFile = (language: Language, path?: Arg): Effect => ({ kind: 'runsFile', language, path });

export const UNLISTED = ordinary('is not known to be read-only');

export function when(condition: unknown, ...effects: Effect[]): Effect[] {
  return condition ? effects : [];
}

/** For a program that some option turns from a reader into a writer. */
export function unlessPinned(args: readonly Arg[]): Effect[] {
  const loose = args.some((arg) => arg.loose);
  return when(loose, ordinary('has arguments that are only known at run time'));
}

/** Variables such as `PATH`, `LD_PRELOAD` and `GIT_PAGER` decide what a harmless-looking command runs. */
export function setsVariable(name: string): Effect[] {
  const harmless = /^([a-z_][a-z\d_]*|LANG|LC_[A-Z]+|TZ|IFS|NO_COLOR|COLUMNS)$/.test(name);
  return when(!harmless, ordinary('sets a variable that may change what other commands do'));
}
