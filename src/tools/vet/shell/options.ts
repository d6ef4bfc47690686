import { type Arg, literal } from './words.js';

export interface OptionSyntax {
  /** The options that take a value, separated by spaces: `'-u --user'`. */
  valued?: string;
  /** Short options whose value, if any, is attached, as in `sed -i.bak`. */
  attached?: string;
  /** Options end at the first operand, as they do for a program that starts another. */
  leading?: boolean;
}

/** A command line, read as `getopt_long` would read it. */
export class Options {
  readonly operands: Arg[] = [];
  readonly #given: { name: string; value?: Arg }[] = [];

  constructor(args: readonly Arg[], { valued = '', attached = '', leading = false }: OptionSyntax = {}) {
    const takesValue = valued.split(' ');
    const mayTakeValue = attached.split(' ');
    let ended = false;
    for (let index = 0; index < args.length; index++) {
      const arg = args[index] as Arg;
      const { text } = arg;
      if (ended || !/^-./s.test(text)) {
        this.operands.push(arg);
        ended ||= leading;
      } else if (text === '--') {
        ended = true;
      } else if (text.startsWith('--')) {
        const [name = text] = text.split('=', 1);
        if (name !== text) this.#given.push({ name, value: { ...arg, text: text.slice(name.length + 1) } });
        else this.#given.push({ name, value: takesValue.includes(name) ? args[++index] : undefined });
      } else {
        for (let at = 1; at < text.length; at++) {
          const name = `-${text[at]}`;
          if (takesValue.includes(name) || mayTakeValue.includes(name)) {
            const rest = { ...arg, text: text.slice(at + 1) };
            this.#given.push({ name, value: rest.text === '' && takesValue.includes(name) ? args[++index] : rest });
            break;
          }
          this.#given.push({ name });
        }
      }
    }
  }

  /** Whether any of these options is given. A long one may be abbreviated. */
  has(names: string): boolean {
    return this.values(names).length > 0;
  }

  /** The values of these options, in order; empty text for an option without one. */
  values(names: string): Arg[] {
    const wanted = names.split(' ');
    return this.#given
      .filter(({ name }) => wanted.some((full) => (name.startsWith('--') ? full.startsWith(name) : full === name)))
      .map(({ value }) => value ?? literal(''));
  }

  /** Whether every option given is one of these, spelled out. */
  hasOnly(names: string): boolean {
    const allowed = names.split(' ');
    return this.#given.every(({ name }) => allowed.includes(name));
  }
}
