export interface Vetting {
  /**
   * - `read_only`: every part is on a short list of things known to change nothing.
   * - `ordinary`: may write files or use the network, as everyday work does.
   * - `dangerous`: deletes or destroys data, rewrites history, changes permissions or privileges, kills processes,
   *   runs downloaded or computed text, or cannot be parsed.
   */
  verdict: 'read_only' | 'ordinary' | 'dangerous';
  /** Why it is not milder, in words for the person who approves. Empty for `read_only`. */
  reasons: string[];
}

/** A command that a shell would run, or a function that code would call. */
export interface VetCall {
  /** TypeScript counts as `javascript`. */
  language: 'shell' | 'python' | 'javascript';
  /** A program without its folder (`git`), or a function with its aliases resolved (`shutil.rmtree`, `fs.rm`). */
  name: string;
  /** `undefined` stands for whatever is only known at run time, which may be several arguments. */
  args: (string | undefined)[];
}

/**
 * Sees every call, however deeply wrapped. `{ dangerous }` adds a reason. `{ allow }` replaces the built-in verdict
 * on that call alone: its redirections and the commands that it starts are still vetted. `dangerous` from any rule
 * beats `allow`, and a rule that throws counts as `dangerous`.
 */
export type VetRule = (call: VetCall) => { dangerous: string } | { allow: 'read_only' | 'ordinary' } | undefined;

export interface VetOptions {
  rules?: readonly VetRule[];
}

export type CodeLanguage = 'python' | 'javascript' | 'typescript';

export interface SyntaxProblem {
  /** From 1. */
  line: number;
  message: string;
}
