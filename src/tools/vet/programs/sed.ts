import {
  type Effect,
  evaluates,
  ordinary,
  type Program,
  UNLISTED,
  unlessPinned,
  when,
  writes,
} from '../shell/effects.js';
import { Options } from '../shell/options.js';
import { joined, literal, UNKNOWN } from '../shell/words.js';

const HARMLESS = '-n -E -r -s -u -z -e --expression --quiet --silent --regexp-extended --null-data';

export const sed: Program = (args) => {
  const options = new Options(args, { valued: '-e --expression -f --file -l', attached: '-i' });
  const given = options.values('-e --expression');
  const inOptions = given.length > 0 || options.has('-f --file');
  // BSD spells "no backup" as `-i ''`.
  const operands = options.operands.filter((arg, at) => at > 0 || arg.text !== '' || !options.has('-i'));
  const script = joined(inOptions ? given : operands.slice(0, 1), '\n');
  const files = inOptions ? operands : operands.slice(1);
  // Where options end at the first operand, as on BSD, that operand is the script after all.
  const ambiguous =
    inOptions && !new Options(args, { valued: '-e --expression', leading: true }).has('-e --expression');
  return [
    ...when(options.has('-i --in-place'), ordinary('edits files in place'), ...files.map(writes)),
    ...when(!options.hasOnly(`${HARMLESS} -i --in-place`) || !script.known || ambiguous, UNLISTED),
    ...unlessPinned(args),
    ...scriptEffects(script.text),
  ];
};

/** Reads a script command by command. What it cannot follow is not read-only. */
function scriptEffects(script: string): Effect[] {
  const effects: Effect[] = [];
  let at = 0;

  const take = (pattern: RegExp): string => {
    pattern.lastIndex = at;
    const text = pattern.exec(script)?.[0] ?? '';
    at += text.length;
    return text;
  };
  const skipTo = (delimiter: string, isRegex: boolean): void => {
    while (at < script.length && script[at] !== delimiter) {
      const bracket = isRegex ? take(/\[\^?\]?(?:\[:\w+:\]|[^\]\n]){0,200}?\]/y) : '';
      // Implementations disagree on whether a delimiter counts inside brackets.
      const unclear = bracket.includes(delimiter) || /.\[[.=:](?!\w+:\])/.test(bracket);
      if (unclear || (isRegex && !bracket && script[at] === '[')) effects.push(UNLISTED);
      if (!bracket) at += script[at] === '\\' ? 2 : 1;
    }
    if (at++ >= script.length) effects.push(UNLISTED);
  };
  const skipAddress = (): void => {
    const opening = take(/\/|\\./y);
    if (opening) skipTo(opening.slice(-1), true);
    take(opening ? /[IM]*/y : /[\d$~+]*/y);
  };
  const restOfLine = (): string => take(/[^\n]*/y).trim();

  for (take(/[\s;]*/y); at < script.length; take(/[\s;]*/y)) {
    skipAddress();
    if (take(/ *, */y)) skipAddress();
    take(/[ \t!]*/y);
    const command = take(/./sy);
    if (command === 's' || command === 'y') {
      const delimiter = take(/./sy);
      skipTo(delimiter, command === 's');
      skipTo(delimiter, false);
      // A `w` flag is read as the next command.
      if (take(/[gpiImMe\d ]*/y).includes('e')) effects.push(evaluates('shell', UNKNOWN));
    } else if (command === 'e') {
      const text = restOfLine();
      effects.push(UNLISTED, evaluates('shell', text ? literal(text) : UNKNOWN));
    } else if (/[wW]/.test(command)) effects.push(UNLISTED, writes(literal(restOfLine())));
    else if (/[aic]/.test(command)) take(/(?:\\.|[^\\\n])*/sy);
    else if (/[#rR]/.test(command)) restOfLine();
    else if (/[:btT]/.test(command)) effects.push(...when(/[^\w\s}]/.test(take(/[ \t]*[^\s;]*/y)), UNLISTED));
    else if (/[qQl]/.test(command)) take(/ *\d*/y);
    else if (!/[{}=dDgGhHnNpPxzF]/.test(command)) return [...effects, UNLISTED];
  }
  return effects;
}
