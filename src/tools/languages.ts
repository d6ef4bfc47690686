/** How source in each language is checked and run. */
import { join } from 'node:path';
import { ToolError } from '../../activities/failure/tool-error.js';
import { findInterpreters } from './sandbox/interpreters.js';
import type { Program, Sandbox } from './sandbox/sandbox.js';
import { codeSyntaxError } from './vet/code.js';
import { MAX_LENGTH } from './vet/findings.js';
import type { CodeLanguage, SyntaxProblem } from './vet/vetting.js';

export const LANGUAGE_SCHEMA = { type: 'string', enum: ['python', 'javascript', 'typescript'] };
export const SOURCE_SCHEMA = { type: 'string', minLength: 1, maxLength: MAX_LENGTH };

const NO_PYTHON = 'Python is not installed on this worker: python3 is not on its PATH. Use JavaScript or TypeScript.';

const COMPILE_PYTHON = `import json, sys
try:
    compile(sys.stdin.buffer.read(), "main.py", "exec")
except (SyntaxError, ValueError) as error:
    print(json.dumps({"line": getattr(error, "lineno", 0) or 1, "message": getattr(error, "msg", str(error))}))`;

/** Models write `require` as readily as `import`. */
const PROVIDE_REQUIRE = `data:text/javascript,${encodeURIComponent(
  "import { createRequire } from 'node:module'; globalThis.require = createRequire(process.cwd() + '/');",
)}`;

/** What jiti's output expects to find. It is one line, so that a stack trace keeps the source's line numbers. */
const TYPESCRIPT_PRELUDE =
  'const exports = {}, jitiImport = async (id) => ({ __esModule: true, ...(await import(id)) }), jitiESMResolve = import.meta.resolve;';

export function describeSyntaxError(problem: SyntaxProblem | undefined): string | undefined {
  return problem && `Syntax error on line ${problem.line}: ${problem.message}`;
}

/** Why this code cannot run, or `undefined`. None of it is run to find out. */
export async function checkCode(language: CodeLanguage, code: string, sandbox: Sandbox): Promise<string | undefined> {
  if (language !== 'python') return describeSyntaxError(codeSyntaxError(language, code));
  const { python } = await findInterpreters();
  if (!python) return NO_PYTHON;
  // Only the interpreter knows the grammar of its own version. Even compiling can exhaust it, hence the sandbox.
  const compiled = await sandbox.run({ argv: () => [python, '-I', '-S', '-c', COMPILE_PYTHON], stdin: code });
  if (compiled.exitCode !== 0) return describeSyntaxError(codeSyntaxError(language, code));
  return describeSyntaxError(compiled.stdout.kept.length ? JSON.parse(compiled.stdout.kept.toString()) : undefined);
}

/** Runs `code` as a script that can import from the folder in which it starts. */
export async function scriptProgram(language: CodeLanguage, code: string): Promise<Program> {
  if (language === 'python') return pythonProgram({ 'main.py': code });
  const { node } = await findInterpreters();
  // From stdin, because imports in a file would be looked up beside that file.
  const stdin = language === 'typescript' ? await fromTypeScript(code) : code;
  return { argv: () => [node, '--import', PROVIDE_REQUIRE, '--input-type=module'], stdin };
}

/** Runs the `main.py` among `files`. */
export async function pythonProgram(files: Record<string, string>): Promise<Program> {
  const { python } = await findInterpreters();
  if (!python) throw new ToolError(NO_PYTHON, { code: 'NO_PYTHON' });
  return { files, argv: (folder) => [python, join(folder, 'main.py')], env: { PYTHONPATH: '.' } };
}

/** Node 20 cannot strip types. Nothing is type-checked, and nothing of the code runs in the worker. */
async function fromTypeScript(source: string): Promise<string> {
  const { createJiti } = await import('jiti');
  const jiti = createJiti(import.meta.url, { fsCache: false });
  const code = jiti.transform({
    source: source.replace(/^#!/, '//'),
    filename: '/main.ts',
    ts: true,
    async: true,
    retainLines: true,
  });
  const error = /^exports\.__JITI_ERROR__ = (.*)$/s.exec(code)?.[1];
  if (error) throw new ToolError(describeSyntaxError(JSON.parse(error)) as string, { code: 'SYNTAX_ERROR' });
  return TYPESCRIPT_PRELUDE + code;
}
