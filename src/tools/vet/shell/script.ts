import {
  type Command,
  forEachChild,
  type ParameterExpansionPart,
  parse,
  type Redirection,
  type SyntaxNode,
} from 'unbash';
import { type Findings, plain, quoted } from '../findings.js';
import { isSink } from '../paths.js';
import { Commands, type Input } from './commands.js';
import { dangerous, type Effect, evaluates, ordinary, setsVariable, when } from './effects.js';
import { firstError, hasTooManySubstitutions, MAX_SUBSTITUTIONS } from './syntax.js';
import { type Arg, hereDocument, joined, literal, toArg, toArgs, UNKNOWN } from './words.js';

const PIPED: Input = { text: UNKNOWN };
/** Likely values are hints, and must not be a way to multiply the text to vet. */
const MAX_HINT_LENGTH = 100;

/** Bash evaluates a variable in arithmetic as an expression, and runs any substitution in a subscript there. */
const EVALUATES_VARIABLE = ordinary('evaluates a variable as an expression');
const SUBSCRIPT_WITH_COMMAND = /\w\[[^\]]{0,200}?(\$\(|`)/;
/** Variables whose value bash, git or another program runs. */
const HOLDS_COMMAND = /^(PROMPT_COMMAND|PS4|BASH_ENV|(GIT_)?(PAGER|EDITOR)|GIT_(SSH_COMMAND|EXTERNAL_DIFF))$/;
const TAKES_NAMES = /^(let|declare|typeset|local|unset|read|printf|test|\[)$/;

/** Walks a script's syntax tree to every command, redirection and expansion that would take effect. */
export class ScriptWalker {
  readonly #findings: Findings;
  readonly #commands: Commands;
  readonly #variables = new Map<string, string>();
  /** The functions whose bodies the walk is in. */
  readonly #functions: string[] = [];

  constructor(findings: Findings) {
    this.#findings = findings;
    this.#commands = new Commands(findings, (script, input) => this.inspect(script, input));
  }

  inspect(script: string, input?: Input): void {
    // Bash drops a NUL or stops at it, so it would not run what the parser saw.
    if (script.includes('\0')) this.#findings.dangerous('It cannot be parsed: it holds a NUL character.');
    this.#findings.descend(script.length, () => {
      if (hasTooManySubstitutions(script)) {
        this.#findings.dangerous(`It has too many substitutions to vet: over ${MAX_SUBSTITUTIONS}.`);
        return;
      }
      const tree = parse(script);
      const error = firstError(tree, script);
      if (error) this.#findings.dangerous(`It cannot be parsed: ${plain(error.message)}.`);
      else this.#visit(tree, input);
    });
  }

  #visit(node: SyntaxNode, input: Input): void {
    const children = (childInput: Input): void => forEachChild(node, (child) => this.#visit(child, childInput));
    switch (node.type) {
      case 'Command':
        children(input);
        this.#command(node, input);
        break;
      case 'Redirected':
        children(this.#redirect(node.redirects, input, UNKNOWN, []));
        break;
      case 'Pipeline':
        node.commands.reduce((piped: Input, command) => {
          this.#visit(command, piped);
          if (command.type !== 'Command') return PIPED;
          if (this.#functions.includes(command.name?.value ?? '') && node.commands.length > 1) {
            this.#note(command.name?.text ?? '', [dangerous('starts copies of itself without end')]);
          }
          return { text: this.#output(command, piped) };
        }, input);
        break;
      case 'Function':
        this.#note(node.name.text, [ordinary('is defined as a function')]);
        this.#functions.push(node.name.value);
        children(PIPED);
        this.#functions.pop();
        break;
      case 'Coproc':
        this.#note('coproc', [ordinary('starts a background process')]);
        children(PIPED);
        break;
      case 'CommandExpansion':
      case 'ArithmeticCommandExpansion':
      case 'ProcessSubstitution':
        if (!node.script) this.#note(node.text, [dangerous('cannot be parsed')]);
        if (node.type === 'ArithmeticCommandExpansion') this.#note(node.text, [EVALUATES_VARIABLE]);
        this.#findings.descend(0, () => children(node.text.startsWith('>') ? PIPED : input));
        break;
      default:
        this.#expansion(node);
        children(input);
    }
  }

  /** Syntax that is no command, yet changes or runs something. */
  #expansion(node: SyntaxNode): void {
    switch (node.type) {
      case 'Assignment': {
        const value = node.value.type === 'Word' ? toArg(node.value, this.#variables) : UNKNOWN;
        if (value.known && value.text.length <= MAX_HINT_LENGTH) this.#variables.set(node.name, value.text);
        else this.#variables.delete(node.name);
        this.#note(node.text, [
          ...setsVariable(node.name),
          ...when(node.index || node.value.type === 'ArrayValue', EVALUATES_VARIABLE),
          ...hiddenCommand([value]),
          ...when(HOLDS_COMMAND.test(node.name), evaluates('shell', value)),
        ]);
        break;
      }
      case 'For':
      case 'Select':
        this.#note(`for ${node.name.text}`, setsVariable(node.name.value));
        break;
      case 'FileDescriptorVariable':
        this.#note(`{${node.name}}`, setsVariable(node.name));
        break;
      case 'Word':
        // In `{name[index]}>file` bash evaluates the index, where the parser sees a plain word.
        if (/^\{\w+\[/.test(node.text)) this.#note(node.text, [EVALUATES_VARIABLE]);
        break;
      case 'ParameterExpansion':
        this.#note(node.text, parameterEffects(node));
        break;
      case 'ArithmeticExpansion':
        this.#note(node.text, when(/[^\d\s()+*/%<>=!&|^-]/.test(node.text.slice(2, -1)), EVALUATES_VARIABLE));
        break;
      case 'ArithmeticCommand':
      case 'ArithmeticFor':
        this.#note('((…))', [EVALUATES_VARIABLE]);
        break;
      case 'TestUnary':
      case 'TestBinary':
        if (/^-(v|R|eq|ne|lt|le|gt|ge)$/.test(node.operator)) {
          const words = node.type === 'TestUnary' ? [node.operand] : [node.left, node.right];
          const operands = words.map((word) => toArg(word, this.#variables));
          this.#note(`[[ ${node.operator} ]]`, [EVALUATES_VARIABLE, ...hiddenCommand(operands)]);
        }
        break;
    }
  }

  #command(node: Command, inherited: Input): void {
    const words = this.#words(node);
    const [name, ...args] = words;
    const input = this.#redirect(node.redirects, inherited, this.#output(node, inherited, words), words);
    if (name && TAKES_NAMES.test(name.text)) this.#note(name.text, hiddenCommand(args));
    this.#commands.run(words, input);
  }

  #words({ name, args }: Command): Arg[] {
    return name ? [toArg(name, this.#variables), ...args.flatMap((arg) => toArgs(arg, this.#variables))] : [];
  }

  /** What a command prints, where that is plain: nothing, an `echo` or `printf` of fixed text, or `cat` of its input. */
  #output(node: Command, inherited: Input, [name, ...args] = this.#words(node)): Arg {
    const { text, known } = joined(args);
    if (!name || /^(:|true|false)$/.test(name.text) || (name.text === 'cat' && text === '/dev/null'))
      return literal('');
    if (name.text === 'echo' && text === '-n') return literal('');
    if (name.text === 'echo') return { ...UNKNOWN, text: `${text}\n`, known: known && !/^-|\\/.test(text) };
    if (name.text === 'printf' && args.length === 1) {
      const printed = text.replaceAll('\\n', '\n');
      return { ...UNKNOWN, text: printed, known: known && !/[%\\]/.test(printed) };
    }
    const input = name.text === 'cat' && args.length === 0 ? this.#input(node.redirects, inherited) : undefined;
    return input && 'text' in input ? input.text : UNKNOWN;
  }

  #input(redirects: readonly Redirection[], inherited: Input): Input {
    const last = redirects.findLast(
      ({ operator, descriptor }) =>
        operator.startsWith('<') && (!descriptor || (descriptor.type === 'FileDescriptor' && descriptor.value === 0)),
    );
    if (!last) return inherited;
    if (last.type === 'HereDoc') return { text: hereDocument(last, this.#variables) };
    if (!last.target || last.operator === '<&') return PIPED;
    const target = toArg(last.target, this.#variables);
    return last.type === 'HereString' ? { text: target } : { file: target };
  }

  /** Vets the redirections of a command that prints `output`, and returns what it then reads. */
  #redirect(redirects: readonly Redirection[], inherited: Input, output: Arg, words: readonly Arg[]): Input {
    const input = this.#input(redirects, inherited);
    const prints = /^(echo|printf)$/.test(words[0]?.text ?? '');
    const reads = input && 'file' in input ? input.file : prints ? undefined : words.slice(1).at(-1);
    for (const redirect of redirects) {
      if (redirect.type !== 'Redirect' || !redirect.target) continue;
      const { operator, descriptor } = redirect;
      const path = toArg(redirect.target, this.#variables);
      const subject = `${operator} ${redirect.target.text}`;
      if (operator.endsWith('&') && path.known && /^(\d+-?|-)$/.test(path.text)) continue;
      if (operator === '<') {
        const mayConnect = !path.known || /^\/dev\/(tcp|udp)\//.test(path.text);
        this.#note(subject, when(mayConnect, ordinary('may open a network connection')));
        continue;
      }
      const append = operator.endsWith('>>') || operator === '<>';
      const truncates = !append && !descriptor && !isSink(path.text);
      const sameFile = reads?.text === path.text && !path.text.includes('$_');
      this.#note(subject, [
        { kind: 'writes', path, append, content: output },
        ...when(truncates && output.known && output.text.trim() === '', dangerous('empties a file')),
        ...when(truncates && sameFile, dangerous('empties the file before the command has read it')),
      ]);
    }
    return input;
  }

  #note(source: string, effects: readonly Effect[]): void {
    if (effects.length > 0) this.#commands.apply(quoted(source), effects, undefined);
  }
}

function hiddenCommand(args: readonly Arg[]): Effect[] {
  const hidden = args.some((arg) => arg.known && SUBSCRIPT_WITH_COMMAND.test(arg.text));
  return when(hidden, dangerous('hides a command in an array subscript'));
}

function parameterEffects({ parameter, prefix, index, operation }: ParameterExpansionPart): Effect[] {
  if (operation?.type === 'Transform' && operation.operand.value === 'P') {
    return [dangerous("runs the commands in a variable's value")];
  }
  const numbers = [index, ...(operation?.type === 'Slice' ? [operation.offset, operation.length] : [])];
  const computed = numbers.some((word) => word && !/^([@*]|[\d -]*)$/.test(word.text));
  return [
    ...when(computed || prefix === '!' || operation?.type === 'Unknown', EVALUATES_VARIABLE),
    ...(operation?.type === 'Default' && operation.operator.endsWith('=') ? setsVariable(parameter) : []),
  ];
}
