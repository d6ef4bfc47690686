/** An expression, reduced to what decides which function it names. Both languages' syntax trees come down to this. */
export type Expression =
  | { kind: 'name'; name: string }
  /** What an import statement binds, by its full dotted name. */
  | { kind: 'module'; name: string }
  | { kind: 'text'; value: string }
  | { kind: 'member'; object: Expression; property: Expression }
  | { kind: 'call'; callee: Expression; args: Expression[] }
  | { kind: 'other' };

export interface Outline {
  /** Imports and assignments. Scope and order are ignored: a name may be anything that was ever bound to it. */
  bindings: { name: string; value: Expression }[];
  /** Modules whose every name is imported. */
  wildcards: string[];
  /** The outermost expressions, other than the values of bindings. */
  uses: Expression[];
}

export const OTHER: Expression = { kind: 'other' };

export function member(object: Expression, property: string): Expression {
  return { kind: 'member', object, property: { kind: 'text', value: property } };
}

/** Two texts joined, or else `undefined`. */
export function concatenation(left: Expression, right: Expression): Expression | undefined {
  return left.kind === 'text' && right.kind === 'text' ? { kind: 'text', value: left.value + right.value } : undefined;
}
