import { type Findings, quoted } from '../findings.js';
import { harmOfWriting } from '../paths.js';
import { harmOfSql } from '../sql.js';
import type { CodeLanguage } from '../vetting.js';
import { type Dialect, JAVASCRIPT, PYTHON } from './dialects.js';
import { outlineJavaScript } from './javascript.js';
import type { Expression, Outline } from './outline.js';
import { outlinePython } from './python.js';
import { COMPUTED, Resolver } from './resolver.js';

const RUNS_SQL = /\.(execute|executemany|executescript|exec|query|run|prepare)$/;

export function inspectCode(language: CodeLanguage, code: string, findings: Findings): void {
  findings.descend(code.length, () => {
    findings.ordinary('Code is never taken to be read-only.');
    if (language === 'python') inspectOutline(outlinePython(code), PYTHON, findings);
    else inspectOutline(outlineJavaScript(language, code), JAVASCRIPT, findings);
  });
}

function inspectOutline(outline: Outline, dialect: Dialect, findings: Findings): void {
  const resolver = new Resolver(outline, dialect);
  const report = (name: string, harm: string | undefined, args: (string | undefined)[]): void => {
    const allowed = findings.allows({ language: dialect.language, name, args });
    if (harm && !allowed) findings.dangerous(`${quoted(name)} ${harm}.`);
  };

  const harmOfUsing = (name: string): string | undefined => {
    const segments = name.split('.');
    for (let length = 1; length <= segments.length; length++) {
      const prefix = segments.slice(0, length).join('.');
      const picksAtRunTime = segments[length] === COMPUTED && resolver.leadsToHarm(prefix);
      if (picksAtRunTime || prefix === COMPUTED) return 'is something whose name is only known at run time';
      if (dialect.harms.has(prefix)) return dialect.harms.get(prefix);
    }
    return undefined;
  };

  const harmOfCalling = (name: string, args: (string | undefined)[]): string | undefined => {
    const [first] = args;
    if (dialect.loaders.includes(name)) {
      if (first === undefined) return 'loads a module whose name is only known at run time';
      return /^(data|https?):/i.test(first) ? 'runs downloaded or computed text' : undefined;
    }
    const path = dialect.overwrites(name, args);
    return (
      harmOfUsing(name) ??
      dialect.methods.get(/\.(\w+)$/.exec(name)?.[1] ?? '') ??
      (path && harmOfWriting(path)) ??
      (first && RUNS_SQL.test(name) ? harmOfSql(first) : undefined)
    );
  };

  /** Vets the calls within an expression. */
  const visit = (expression: Expression): void => {
    if (expression.kind === 'member') {
      visit(expression.object);
      use(expression.property);
    } else if (expression.kind === 'call') {
      const args = expression.args.map((arg) => (arg.kind === 'text' ? arg.value : undefined));
      const callees = resolver.names(expression.callee);
      for (const name of callees) report(name, harmOfCalling(name, args), args);
      visit(expression.callee);
      const looksOnly = callees.some((name) => dialect.getters.includes(name) || dialect.inspectors.includes(name));
      for (const [at, arg] of expression.args.entries()) (looksOnly && at === 0 ? visit : use)(arg);
    }
  };

  /** Vets a value that goes where it cannot be followed, and so may be called with anything. */
  const use = (expression: Expression): void => {
    visit(expression);
    if (expression.kind === 'name' && resolver.isOwn(expression.name)) return;
    for (const name of resolver.names(expression)) {
      const opens = resolver.leadsToHarm(name) || dialect.loaders.includes(name);
      const harm = harmOfUsing(name) ?? (opens ? 'is handed on, so what is done with it cannot be told' : undefined);
      if (harm) report(name, harm, [undefined]);
    }
  };

  for (const { value } of outline.bindings) visit(value);
  for (const expression of outline.uses) use(expression);
}
