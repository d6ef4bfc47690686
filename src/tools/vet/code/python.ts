import { parser } from '@lezer/python';
import { concatenation, type Expression, member, OTHER, type Outline } from './outline.js';

type Node = ReturnType<typeof parser.parse>['topNode'];

const STRING = /^([a-z]*)('''|"""|'|")(.*)\2$/is;
const ESCAPE = /\\(?:x([\da-f]{2})|u([\da-f]{4})|([0-7]{1,3})|(.))/gis;
const ESCAPED: Record<string, string> = { n: '\n', t: '\t', r: '\r', '\n': '', '\\': '\\', "'": "'", '"': '"' };

/** The source as Python reads it: no byte order mark, and any line ending a line feed. */
export function normalizePython(code: string): string {
  return code.replace(/^\uFEFF/, '').replace(/\r\n?/g, '\n');
}

/** Throws if the grammar cannot follow the code, which is not proof that Python cannot. */
export function outlinePython(source: string): Outline {
  const code = `${normalizePython(source)}\n`;
  const encoding = /^(?:.*\n)?[ \t\f]*#.*?coding[:=][ \t]*([-\w.]+)/.exec(code)?.[1];
  if (encoding && !/^(utf-?8|ascii|latin-?1|iso-8859-\d+)$/i.test(encoding)) {
    throw new SyntaxError(`it declares the encoding ${encoding}`);
  }

  const outline: Outline = { bindings: [], wildcards: [], uses: [] };
  const textOf = (node: Node): string => code.slice(node.from, node.to);
  // Python folds look-alike letters in names: `ｅｘｅｃ` is `exec`.
  const nameOf = (node: Node): string => textOf(node).normalize('NFKC');
  const use = (node: Node): void => {
    const expression = lower(node);
    if (expression !== OTHER) outline.uses.push(expression);
  };
  const declare = (node: Node, value = OTHER): void => {
    outline.bindings.push({ name: nameOf(node), value });
  };

  const childrenOf = (node: Node): Node[] => {
    const children: Node[] = [];
    for (let child = node.firstChild; child; child = child.nextSibling) {
      if (child.type.isError && !isKnownGap(child)) {
        throw new SyntaxError(`line ${code.slice(0, child.from).split('\n').length} cannot be parsed`);
      }
      if (!child.type.isError && child.name !== 'Comment') children.push(child);
    }
    return children;
  };

  const addImport = (children: Node[]): void => {
    const words = children.map(nameOf).filter((word) => word !== '(' && word !== ')');
    const at = words.indexOf('import');
    const from = words.slice(1, at).join('');
    for (const item of words
      .slice(at + 1)
      .join(' ')
      .replaceAll(' . ', '.')
      .split(',')) {
      const [path = '', alias] = item.trim().split(' as ');
      const bound = from || alias ? path : (path.split('.', 1)[0] ?? '');
      const value = from ? member({ kind: 'module', name: from }, path) : { kind: 'module' as const, name: bound };
      if (path === '*') outline.wildcards.push(from);
      else outline.bindings.push({ name: alias ?? bound, value });
    }
  };

  /** Only `name = value` is followed. What is unpacked, or stored in an object or class, is handed on. */
  const addAssignment = (children: Node[]): void => {
    const parts = children.filter((child) => child.name !== 'TypeDef');
    const last = parts.findLastIndex((child) => child.name === 'AssignOp');
    const targets = parts.slice(0, Math.max(last, 1)).filter((child) => child.name !== 'AssignOp');
    const values = last < 0 ? [] : parts.slice(last + 1);
    const [value] = values;
    const inClass = value?.parent?.parent?.parent?.name === 'ClassDefinition';
    const simple =
      value && !inClass && values.length === 1 && targets.length === 1 && targets[0]?.name === 'VariableName';
    for (const target of targets) {
      if (target.name === 'VariableName') declare(target, simple ? lower(value) : OTHER);
      else outline.bindings.push({ name: '', value: lower(target) });
    }
    for (const child of [...(simple ? [] : values), ...children.filter((each) => each.name === 'TypeDef')]) use(child);
  };

  const argumentsOf = (list: Node): Expression[] => {
    const groups: Node[][] = [[]];
    for (const child of childrenOf(list).slice(1, -1)) {
      if (child.name === ',') groups.push([]);
      else groups.at(-1)?.push(child);
    }
    return groups.flatMap((group) => {
      const nodes = group[1]?.name === 'AssignOp' ? group.slice(2) : group;
      if (nodes.length <= 1) return nodes.map(lower);
      useAll(nodes);
      return [OTHER];
    });
  };

  /** Uses every node, except the names that a definition, a parameter list, a loop or an `as` introduces. */
  const useAll = (nodes: Node[], parent = ''): void => {
    let inTargets = false;
    for (const [at, node] of nodes.entries()) {
      if (node.name === 'for' || node.name === 'in') inTargets = node.name === 'for';
      const previous = nodes[at - 1]?.name ?? '';
      const introduced =
        inTargets || /^(def|class|as)$/.test(previous) || (parent === 'ParamList' && previous !== 'AssignOp');
      if (node.name === 'VariableName' && introduced) declare(node);
      else use(node);
    }
  };

  const lower = (node: Node): Expression => {
    const children = childrenOf(node);
    const [first, second, third] = children;
    switch (node.name) {
      case 'VariableName':
        return { kind: 'name', name: nameOf(node) };
      case 'String':
        return { kind: 'text', value: stringValue(textOf(node)) };
      case 'ContinuedString':
        return children.map(lower).reduce((left, right) => concatenation(left, right) ?? OTHER);
      case 'BinaryExpression': {
        if (!first || !third || second?.name !== 'ArithOp' || textOf(second) !== '+') break;
        const [left, right] = [lower(first), lower(third)];
        outline.uses.push(left, right);
        return concatenation(left, right) ?? OTHER;
      }
      case 'ParenthesizedExpression':
        if (second && children.length === 3) return lower(second);
        break;
      case 'MemberExpression': {
        if (!first || !second) break;
        if (third?.name === 'PropertyName') return member(lower(first), nameOf(third));
        const index = childrenOf(second).slice(1, -1);
        if (index.length !== 1) useAll(index);
        return { kind: 'member', object: lower(first), property: index.length === 1 ? lower(index[0] as Node) : OTHER };
      }
      case 'CallExpression':
        if (first && second) return { kind: 'call', callee: lower(first), args: argumentsOf(second) };
        break;
      case 'Decorator': {
        const [root, ...path] = children.filter((child) => child.name === 'VariableName');
        const list = node.getChild('ArgList');
        if (!root) break;
        const callee = path.reduce((object, name) => member(object, nameOf(name)), lower(root));
        return { kind: 'call', callee, args: list ? argumentsOf(list) : [OTHER] };
      }
      case 'ImportStatement':
        addImport(children);
        return OTHER;
      case 'AssignStatement':
        addAssignment(children);
        return OTHER;
    }
    useAll(children, node.name);
    return OTHER;
  };

  use(parser.parse(code).topNode);
  return outline;
}

/** Valid Python for which the grammar reports a missing part and skips nothing: a bare `yield`, and `1.`. */
function isKnownGap({ from, to, parent }: Node): boolean {
  if (from !== to || !parent) return false;
  return (
    parent.name.startsWith('Yield') || (parent.name === 'MemberExpression' && parent.firstChild?.name === 'Number')
  );
}

function stringValue(source: string): string {
  const [, prefix = '', , body = ''] = STRING.exec(source) ?? [];
  if (/r/i.test(prefix)) return body;
  return body.replace(ESCAPE, (whole, byte?: string, unit?: string, octal?: string, other?: string) => {
    if (other !== undefined) return ESCAPED[other] ?? whole;
    return String.fromCharCode(octal ? Number.parseInt(octal, 8) : Number.parseInt(byte ?? unit ?? '', 16));
  });
}
