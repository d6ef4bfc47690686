import { parse } from '@babel/parser';
import { parser } from '@lezer/python';
import { Findings, quoted } from './findings.js';
import type { CodeLanguage, SyntaxProblem, VetOptions, Vetting } from './vetting.js';

const DANGERS = new Set(['system', 'subprocess', 'eval', 'exec', 'rmtree', 'child_process', 'rm', 'rmSync']);

export function vetCode(language: CodeLanguage, code: string, options?: VetOptions): Vetting {
  return Findings.collect(options, (findings) => {
    const names: string[] = [];
    if (language === 'python') parser.parse(code).iterate({ enter: (n) => void names.push(code.slice(n.from, n.to)) });
    else for (const token of parseScript(language, code).tokens ?? []) names.push(token.value);
    findings.ordinary('It is code.');
    for (const name of names) if (DANGERS.has(name)) findings.dangerous(`It uses ${quoted(name)}.`);
  });
}

export function codeSyntaxError(language: CodeLanguage, code: string): SyntaxProblem | undefined {
  try {
    if (language !== 'python') parseScript(language, code);
  } catch (error) {
    const { loc, message } = error as Error & { loc?: { line: number } };
    return loc && { line: loc.line, message };
  }
}

function parseScript(language: CodeLanguage, code: string): ReturnType<typeof parse> {
  return parse(code, { sourceType: 'module', tokens: true, plugins: language === 'typescript' ? ['typescript'] : [] });
}
