import { forEachChild, type ParseError, type SyntaxNode } from 'unbash';
import { MAX_DEPTH } from '../findings.js';

/** The parser looks ahead from each `$(`, so its time grows with their number times the length. */
export const MAX_SUBSTITUTIONS = 1000;

export function hasTooManySubstitutions(script: string): boolean {
  return script.split('$(', MAX_SUBSTITUTIONS + 2).length > MAX_SUBSTITUTIONS + 1;
}

/** The parser is tolerant, and each substitution keeps its own errors, so the whole tree has to be searched. */
export function firstError(node: SyntaxNode, source: string, depth = 0): ParseError | undefined {
  if (depth > MAX_DEPTH) return undefined;
  if (node.type === 'Script' && node.errors?.[0]) return node.errors[0];
  // It drops the bracket of `name (word` without a report.
  if (node.type === 'Command' && node.name) {
    const gap = source.slice(node.name.end, node.suffix[0]?.pos ?? node.end);
    if (gap.includes('(')) return { message: "unexpected token '('", pos: node.name.end };
  }
  let error: ParseError | undefined;
  forEachChild(node, (child) => {
    if (error) return;
    const ownSource = child.type === 'Script' ? child.source : undefined;
    error = firstError(child, ownSource ?? source, child.type === 'Script' ? depth + 1 : depth);
    // Positions in a script with a source of its own do not index ours.
    if (error && ownSource !== undefined) error = { ...error, pos: node.pos };
  });
  return error;
}
