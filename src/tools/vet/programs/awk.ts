import { type Effect, type Program, UNLISTED, unlessPinned, when, writes } from '../shell/effects.js';
import { Options } from '../shell/options.js';
import { type Arg, joined, literal, UNKNOWN } from '../shell/words.js';

const TOKEN = /"(?:\\.|[^"\\])*"?|#[^\n]*|\w+|\|\||\|&|>>|[^ \t]/gs;
const REGEX = /\/(?:\\.|[^/\\\n])*\/?/y;
const ENDS_STATEMENT = /^[;}\n]?$/;

export const awk: Program = (args) => {
  const options = new Options(args, { valued: '-F -v -f -e -i --source --file --include --assign', leading: true });
  const sources = options.values('-e --source');
  if (options.has('-f --file') && sources.length === 0) return [UNLISTED];
  const program = joined(sources.length > 0 ? sources : options.operands.slice(0, 1), '\n');
  const plain = options.hasOnly('-F -v') && args.every((arg) => arg.known && !arg.text.includes('/inet'));
  return [...unlessPinned(args), ...when(!plain || mayAct(program.text), UNLISTED), ...actions(program.text)];
};

/** Goes by the raw text, so that read-only never rests on telling a regular expression from a division. */
function mayAct(program: string): boolean {
  const printing = program.indexOf('print');
  const redirects = printing >= 0 && program.includes('>', printing);
  return redirects || /system|getline|ARGV|SYMTAB|[@|]|\\\n/.test(program.replaceAll('||', ''));
}

/** The commands that the program starts, and the files that it names as output. */
function actions(program: string): Effect[] {
  const tokens = tokenize(program);
  const command = (text: Arg): Effect => ({ kind: 'evaluates', language: 'shell', text, input: UNKNOWN });
  // A string is the whole of its expression only if nothing is concatenated on its far side.
  const string = (at: number, far: number, boundary: RegExp): Arg => {
    const token = tokens[at] ?? '';
    const whole = token.startsWith('"') && boundary.test(tokens[far] ?? '') && !/\\[^"\\]/.test(token);
    return whole ? literal(token.slice(1, -1).replace(/\\(.)/g, '$1')) : UNKNOWN;
  };
  return tokens.flatMap((token, at) => {
    if (token === 'system' && tokens[at + 1] === '(') return [command(string(at + 2, at + 3, /^\)$/))];
    if (token === '>' && tokens[at + 1]?.startsWith('"/')) return [writes(string(at + 1, at + 2, ENDS_STATEMENT))];
    if (token !== '|' && token !== '|&') return [];
    const reads = tokens[at + 1] === 'getline';
    return [command(reads ? string(at - 1, at - 2, /^[;{}(\n]?$/) : string(at + 1, at + 2, ENDS_STATEMENT))];
  });
}

function tokenize(program: string): string[] {
  const tokens: string[] = [];
  TOKEN.lastIndex = 0;
  for (let match = TOKEN.exec(program); match; match = TOKEN.exec(program)) {
    if (match[0] === '/' && !/^(?!print)[\w")\]]/.test(tokens.at(-1) ?? '')) {
      REGEX.lastIndex = match.index;
      REGEX.exec(program);
      TOKEN.lastIndex = REGEX.lastIndex;
    }
    if (!match[0].startsWith('#')) tokens.push(match[0]);
  }
  return tokens;
}
