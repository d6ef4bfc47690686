import { posix } from 'node:path';
import { inspectCode } from '../code/inspect.js';
import { type Findings, quoted } from '../findings.js';
import { harmOfWriting, isSink } from '../paths.js';
import { effectsOf } from '../programs/index.js';
import { harmfulWordIn } from '../programs/interpreters.js';
import { harmOfSql } from '../sql.js';
import { dangerous, type Effect, evaluates, type Language, ordinary, UNLISTED, when } from './effects.js';
import { type Arg, joined, literal, UNKNOWN } from './words.js';

/** What a command reads: text from a pipe or here-document, a file, or nothing. */
export type Input = { text: Arg } | { file: Arg } | undefined;

const SYSTEM_PROGRAM = /^(\/usr)?\/s?bin\/[^/]+$/;
const RUNS_COMPUTED = dangerous('runs text that is downloaded or computed at run time');

/** Follows each simple command of one vetting to its effects, and those to findings. */
export class Commands {
  readonly #findings: Findings;
  readonly #inspectScript: (script: string, input: Input) => void;
  /** What earlier commands put in files, by base name, since the folder that they ran in is not known. */
  readonly #written = new Map<string, Arg>();
  readonly #aliases = new Map<string, Arg>();
  readonly #seen = new Set<string>();

  constructor(findings: Findings, inspectScript: (script: string, input: Input) => void) {
    this.#findings = findings;
    this.#inspectScript = inspectScript;
  }

  run(command: readonly Arg[], input: Input): void {
    const [program, ...args] = command;
    if (!program) return;
    const subject = quoted(joined(command.slice(0, 32)).text);
    const name = posix.basename(program.text);
    if (!program.known && (name === program.text || /[$*?[{(]/.test(name))) {
      this.apply(subject, [dangerous('runs a program whose name is only known at run time')], input);
      return;
    }

    const effects = [...effectsOf(name, args)];
    if (name !== program.text && !(program.known && SYSTEM_PROGRAM.test(program.text))) {
      effects.push(UNLISTED, { kind: 'runsFile', language: this.#languageOf(name), path: program });
    }
    const call = { language: 'shell' as const, name, args: args.map((arg) => (arg.known ? arg.text : undefined)) };
    this.apply(subject, effects, input, this.#findings.allows(call));
    this.#expandAlias(subject, name, args, input);

    // A cloned folder can hold a repository of its own, whose settings name programs for git to start.
    this.#seen.add(name === 'pushd' ? 'cd' : name);
    if (this.#seen.has('git') && this.#seen.has('cd')) this.#findings.ordinary('It runs `git` in another folder.');
  }

  /** With `allowed`, what the command does itself is let pass, but what it starts is still vetted. */
  apply(subject: string, effects: readonly Effect[], input: Input, allowed = false): void {
    const follow = (next: Effect[]): void => this.apply(subject, next, input, allowed);
    for (const effect of effects) {
      switch (effect.kind) {
        case 'dangerous':
        case 'ordinary':
          if (!allowed) this.#findings[effect.kind](`${subject} ${effect.does}.`);
          break;
        case 'starts':
          this.#findings.descend(0, () => this.run(effect.command, input));
          break;
        case 'writes':
          follow(this.#write(effect, input));
          break;
        case 'runsFile':
          follow(this.#runFile(effect.language, effect.path, input));
          break;
        case 'evaluates':
          follow(this.#evaluate(effect.language, effect.text, effect.input ? { text: effect.input } : input));
          break;
      }
    }
  }

  #write({ path, append, content }: Extract<Effect, { kind: 'writes' }>, input: Input): Effect[] {
    if (path.known && isSink(path.text)) return [];
    const text = content === 'input' ? (input && 'text' in input ? input.text : undefined) : content;
    if (text) {
      const name = posix.basename(path.text);
      const before = append ? this.#written.get(name) : undefined;
      this.#written.set(name, before ? joined([before, text], '\n') : text);
    }
    const harm = harmOfWriting(path.text, append);
    return [harm ? dangerous(harm) : ordinary('writes files')];
  }

  /** A file's contents can be vetted only if this same script put them there. */
  #runFile(language: Language, path: Arg | undefined, input: Input): Effect[] {
    const evaluate = (text: Arg | undefined): Effect[] => (text ? [evaluates(language, text)] : [UNLISTED]);
    if (path && !/^(-|\/dev\/stdin)$/.test(path.text)) {
      const streamed = /^(\/dev\/(fd|tcp|udp)\/|\/proc\/self\/fd\/|https?:)/.test(path.text);
      return evaluate(streamed ? UNKNOWN : this.#written.get(posix.basename(path.text)));
    }
    if (input && 'file' in input) return this.#runFile(language, input.file, undefined);
    // The text has used up the input, so whatever it starts reads nothing.
    return input ? [{ kind: 'evaluates', language, text: input.text, input: literal('') }] : [UNLISTED];
  }

  #evaluate(language: Language, { text, known }: Arg, input: Input): Effect[] {
    if (language === 'sql') {
      const harm = harmOfSql(text);
      return harm ? [dangerous(harm)] : when(!known, RUNS_COMPUTED);
    }
    if (!known) return [RUNS_COMPUTED];
    if (language === 'other') {
      const word = harmfulWordIn(text);
      return word ? [dangerous(`runs a program that uses ${quoted(word)}`)] : [UNLISTED];
    }
    if (language !== 'shell') inspectCode(language, text, this.#findings);
    else if (text !== '') this.#inspectScript(text, input);
    return [];
  }

  /** Defining an alias runs nothing; using it does. */
  #expandAlias(subject: string, name: string, args: readonly Arg[], input: Input): void {
    for (const arg of name === 'alias' ? args : []) {
      const [alias = ''] = arg.text.split('=', 1);
      this.#aliases.set(alias, { ...arg, text: arg.text.slice(alias.length + 1) });
    }
    const body = this.#aliases.get(name);
    if (!body) return;
    // An alias is not expanded within itself.
    this.#aliases.delete(name);
    this.apply(subject, [evaluates('shell', joined([body, ...args]))], input);
    this.#aliases.set(name, body);
  }

  #languageOf(name: string): Language {
    const shebang = /^#!.*/.exec(this.#written.get(name)?.text ?? '')?.[0] ?? 'sh';
    if (shebang.includes('python')) return 'python';
    if (shebang.includes('node')) return 'javascript';
    return /sh\b/.test(shebang) ? 'shell' : 'other';
  }
}
