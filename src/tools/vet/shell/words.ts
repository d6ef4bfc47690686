import type { CommandArgument, HereDoc, WordPart } from 'unbash';

/** A word as a program would get it, as far as that can be told without running anything. */
export interface Arg {
  /** Without its quotes. An expansion stands as a likely value, as `$name`, or as `$_`. */
  text: string;
  /** The program gets exactly `text`. */
  known: boolean;
  /** It is not known, and may turn into an option or into several words. */
  loose: boolean;
}

/** The last literal value that the script gave each variable: a hint at danger, never proof of safety. */
export type Variables = ReadonlyMap<string, string>;

export const UNKNOWN: Arg = { text: '$_', known: false, loose: true };

export function literal(text: string): Arg {
  return { text, known: true, loose: false };
}

export function joined(args: readonly Arg[], separator = ' '): Arg {
  return {
    text: args.map((arg) => arg.text).join(separator),
    known: args.every((arg) => arg.known),
    loose: args.some((arg) => arg.loose),
  };
}

export function toArg(word: CommandArgument, variables: Variables): Arg {
  if (word.type === 'Assignment') {
    if (word.index || word.value.type === 'ArrayValue') return { ...UNKNOWN, text: word.text };
    return joined([literal(`${word.name}=`), toArg(word.value, variables)], '');
  }
  return word.parts ? fromParts(word.parts, variables, false) : literal(word.value);
}

/** Like `toArg`, but an unquoted variable with a likely value is split into its first few words. */
export function toArgs(word: CommandArgument, variables: Variables): Arg[] {
  const arg = toArg(word, variables);
  if (!/^\$\{?\w+\}?$/.test(word.text)) return [arg];
  return arg.text.split(/\s+/, 4).map((text) => ({ ...arg, text }));
}

export function hereDocument({ body, delimiter, operator }: HereDoc, variables: Variables): Arg {
  const plainText = delimiter?.quoted ? body.text : body.text.replace(/\\([$`\\])|\\\n/g, '$1');
  const arg = body.parts ? fromParts(body.parts, variables, true) : literal(plainText);
  return operator === '<<-' ? { ...arg, text: arg.text.replace(/^\t+/gm, '') } : arg;
}

function fromParts(parts: readonly WordPart[], variables: Variables, inQuotes: boolean): Arg {
  const arg = literal('');
  const addUnknown = (text: string, splits: boolean): void => {
    arg.loose ||= splits || arg.text === '' || arg.text.startsWith('-');
    arg.known = false;
    arg.text += text;
  };
  const add = (part: WordPart, quoted: boolean): void => {
    switch (part.type) {
      case 'Literal':
      case 'SingleQuoted':
      case 'AnsiCQuoted':
        arg.text += part.value;
        break;
      case 'DoubleQuoted':
      case 'LocaleString':
        for (const child of part.parts) add(child, true);
        break;
      case 'Glob':
      case 'ExtendedGlob':
      case 'BraceExpansion':
        addUnknown(part.text, /[$`]/.test(part.text));
        break;
      case 'ProcessSubstitution':
        arg.known = false;
        arg.text += '/dev/fd/63';
        break;
      default: {
        const name = /^\$\{?(\w+)\}?$/.exec(part.text)?.[1] ?? '_';
        addUnknown(variables.get(name) ?? `$${name}`, !quoted || part.text.includes('@'));
      }
    }
  };
  for (const part of parts) add(part, inQuotes);
  return arg;
}
