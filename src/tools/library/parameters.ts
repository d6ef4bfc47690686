/**
 * Checks a schema that a model wrote. It is sent with every later model request, where a malformed one would fail them
 * all, and it is evaluated in the worker, outside the sandbox, where a regular expression or a `$ref` cycle could hang.
 */
const MAX_BYTES = 16_384;
const MAX_DEPTH = 16;

const TYPES = ['string', 'number', 'integer', 'boolean', 'object', 'array', 'null'];
const FORMATS = ['date', 'time', 'date-time', 'email', 'uuid', 'ipv4'];

type Rule = [wanted: string, holds: (value: unknown) => boolean];

const isObject = (value: unknown): value is Record<string, unknown> =>
  typeof value === 'object' && value !== null && !Array.isArray(value);
const isList = (value: unknown): value is unknown[] => Array.isArray(value) && value.length > 0;

const ANYTHING: Rule = ['JSON', () => true];
const TEXT: Rule = ['a string', (value) => typeof value === 'string'];
const NUMBER: Rule = ['a number', (value) => typeof value === 'number'];
const COUNT: Rule = ['a whole number', (value) => Number.isInteger(value) && (value as number) >= 0];
const LIST: Rule = ['a list that is not empty', isList];

const KEYWORDS: Record<string, Rule> = {
  type: [`one of ${TYPES.join(', ')}`, (value) => (isList(value) ? value : [value]).every(oneOf(TYPES))],
  format: [`one of ${FORMATS.join(', ')}`, oneOf(FORMATS)],
  title: TEXT,
  description: TEXT,
  default: ANYTHING,
  examples: LIST,
  const: ANYTHING,
  enum: LIST,
  anyOf: LIST,
  oneOf: LIST,
  properties: ['an object', isObject],
  required: ['a list of names', (value) => Array.isArray(value) && value.every((name) => typeof name === 'string')],
  additionalProperties: ['a schema or a boolean', (value) => typeof value === 'boolean' || isObject(value)],
  items: ['a schema', isObject],
  minItems: COUNT,
  maxItems: COUNT,
  minLength: COUNT,
  maxLength: COUNT,
  minimum: NUMBER,
  maximum: NUMBER,
  exclusiveMinimum: NUMBER,
  exclusiveMaximum: NUMBER,
  multipleOf: ['a positive number', (value) => typeof value === 'number' && value > 0],
};

/** What is wrong with a tool's `parameters`, or `undefined`. */
export function parametersProblem(parameters: Record<string, unknown>): string | undefined {
  if (Buffer.byteLength(JSON.stringify(parameters)) > MAX_BYTES) return `parameters is over ${MAX_BYTES} bytes long.`;
  if (parameters.type !== 'object') return 'parameters must be a JSON Schema with "type": "object".';
  // Model providers refuse these at the top.
  const misplaced = ['anyOf', 'oneOf', 'enum', 'const'].find((keyword) => keyword in parameters);
  if (misplaced) return `parameters.${misplaced} is not allowed at the top level. Put it inside a property.`;
  const { $schema: _dialect, ...schema } = parameters;
  return problems(schema, 'parameters', 0).next().value ?? undefined;
}

function* problems(schema: unknown, path: string, depth: number): Generator<string, void> {
  if (!isObject(schema)) return yield `${path} must be a schema, such as { "type": "string" }.`;
  if (depth > MAX_DEPTH) return yield `${path} is nested more than ${MAX_DEPTH} deep.`;

  for (const [keyword, value] of Object.entries(schema)) {
    const rule = Object.hasOwn(KEYWORDS, keyword) ? KEYWORDS[keyword] : undefined;
    if (!rule) return yield `${path}.${keyword} is not supported. Use only: ${Object.keys(KEYWORDS).join(', ')}.`;
    const [wanted, holds] = rule;
    if (!holds(value)) return yield `${path}.${keyword} must be ${wanted}, got ${JSON.stringify(value).slice(0, 80)}.`;
  }
  if ([schema.type].flat().includes('array') && !schema.items) return yield `${path} is an array, so it needs items.`;

  for (const keyword of ['items', 'additionalProperties']) {
    if (isObject(schema[keyword])) yield* problems(schema[keyword], `${path}.${keyword}`, depth + 1);
  }
  for (const keyword of ['properties', 'anyOf', 'oneOf']) {
    for (const [key, part] of Object.entries(schema[keyword] ?? {})) {
      yield* problems(part, `${path}.${keyword}.${key}`, depth + 1);
    }
  }
}

function oneOf(choices: string[]): (value: unknown) => boolean {
  return (value) => choices.includes(value as string);
}
