import { forEachChild, parse, type SyntaxNode } from 'unbash';
import { Findings, quoted } from './findings.js';
import type { SyntaxProblem, VetOptions, Vetting } from './vetting.js';

const READS = new Set(['cat', 'echo', 'grep', 'head', 'ls', 'pwd', 'tail', 'wc']);
const DANGERS = new Set(['rm', 'rmdir', 'chmod', 'chown', 'kill', 'sudo', 'eval', '-delete']);

export function vetCommand(command: string, options?: VetOptions): Vetting {
  return Findings.collect(options, (findings) => {
    const visit = (node: SyntaxNode): void => {
      if (node.type === 'Script' && node.errors?.length) findings.dangerous('It cannot be parsed.');
      if (node.type === 'Redirect' || node.type === 'Assignment') findings.ordinary('It may change something.');
      if (node.type === 'Command' && node.name) {
        const name = node.name.value;
        const args = node.args.map((arg) => arg.text);
        if (!findings.allows({ language: 'shell', name, args }) && !READS.has(name)) {
          if ([name, ...args].some((word) => DANGERS.has(word))) findings.dangerous(`${quoted(name)} may do harm.`);
          else findings.ordinary(`${quoted(name)} is not known to be read-only.`);
        }
      }
      forEachChild(node, visit);
    };
    findings.descend(command.length, () => visit(parse(command)));
  });
}

export function commandSyntaxError(command: string): SyntaxProblem | undefined {
  const error = parse(command).errors?.[0];
  return error && { line: command.slice(0, error.pos).split('\n').length, message: error.message };
}
