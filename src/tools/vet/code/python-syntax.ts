import type { SyntaxProblem } from '../vetting.js';
import { normalizePython } from './python.js';

const TOKEN =
  /#[^\n]*|([a-z]{0,2})('''(?:\\.|[^\\])*?'''|"""(?:\\.|[^\\])*?"""|'(?!'')(?:\\.|[^\\'\n])*'|"(?!"")(?:\\.|[^\\"\n])*")|\w+|\\\n|[^ \t]/gis;
const OPENS_BLOCK = /^(if|elif|else|for|while|try|except|finally|with|def|class)$/;
const CLOSING: Record<string, string> = { ')': '(', ']': '[', '}': '{' };

/**
 * The mistakes that are errors in every version of Python: an open string, an unbalanced bracket, a block without its
 * colon. The grammar used for vetting also rejects some valid code, so its errors prove nothing.
 */
export function certainPythonError(source: string): SyntaxProblem | undefined {
  const code = `${normalizePython(source)}\n`;
  const problem = (at: number, message: string): SyntaxProblem => ({
    line: code.slice(0, at).split('\n').length,
    message,
  });
  const open: { bracket: string; at: number }[] = [];
  let startsLine = true;
  let needsColon = false;

  for (const { 0: token, 1: prefix = '', index } of code.matchAll(TOKEN)) {
    // Since 3.12 a replacement field may hold any quote, and only a full parser can find the end of such a string.
    if (/[ft]/i.test(prefix) && token.split('{').length !== token.split('}').length) return undefined;
    if (token === '"' || token === "'") {
      const formatted = /[ft]r?$/i.test(code.slice(Math.max(0, index - 2), index));
      return formatted ? undefined : problem(index, 'unterminated string literal');
    }
    if ('([{'.includes(token)) open.push({ bracket: token, at: index });
    else if (')]}'.includes(token) && open.pop()?.bracket !== CLOSING[token]) {
      return problem(index, `unmatched '${token}'`);
    }
    if (startsLine) needsColon = OPENS_BLOCK.test(token);
    startsLine = token === '\n' && open.length === 0;
    if (token === ':' && open.length === 0) needsColon = false;
    if (startsLine && needsColon) return problem(index, "expected ':'");
  }
  const unclosed = open.at(-1);
  return unclosed && problem(unclosed.at, `'${unclosed.bracket}' was never closed`);
}
