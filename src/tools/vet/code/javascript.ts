import { parse } from '@babel/parser';
import type { Node } from '@babel/types';
import { concatenation, type Expression, member, OTHER, type Outline } from './outline.js';

type File = ReturnType<typeof parse>;

/** Fields that hold types, labels or comments, none of which run. */
const INERT_FIELD = /^(typeAnnotation|returnType|(super)?[tT]ype(Parameters|Arguments)|implements|label|loc|extra)$/;

/** Throws Babel's `SyntaxError`, which has a `loc`. */
export function parseJavaScript(language: 'javascript' | 'typescript', code: string): File {
  return parse(code.replace(/^\uFEFF/, ''), {
    sourceType: 'module',
    attachComment: false,
    createImportExpressions: true,
    plugins: language === 'typescript' ? ['typescript', 'decorators'] : [],
  });
}

export function outlineJavaScript(language: 'javascript' | 'typescript', code: string): Outline {
  const outline: Outline = { bindings: [], wildcards: [], uses: [] };

  const use = (node: Node): void => {
    const expression = lower(node);
    if (expression !== OTHER) outline.uses.push(expression);
  };
  const call = (name: string, ...args: Expression[]): Expression => ({
    kind: 'call',
    callee: { kind: 'module', name },
    args,
  });
  const key = (node: Node, computed: boolean): Expression =>
    !computed && node.type === 'Identifier' ? { kind: 'text', value: node.name } : lower(node);

  const bind = (target: Node, value: Expression): void => {
    if (target.type === 'Identifier') outline.bindings.push({ name: target.name, value });
    else if (target.type === 'RestElement') bind(target.argument, value);
    else if (target.type === 'TSParameterProperty') bind(target.parameter, value);
    else if (target.type === 'AssignmentPattern') {
      bind(target.left, value);
      use(target.right);
    } else if (target.type === 'ObjectPattern') {
      // Each property reads from a name of its own, so that the value is vetted once however many there are.
      const object: Expression = { kind: 'name', name: `{${target.start}}` };
      outline.bindings.push({ name: object.name, value });
      for (const property of target.properties) {
        if (property.type === 'RestElement') bind(property, object);
        else bind(property.value, { kind: 'member', object, property: key(property.key, property.computed) });
      }
    } else {
      outline.uses.push(value);
      if (target.type !== 'ArrayPattern') outline.bindings.push({ name: '', value: lower(target) });
      else for (const element of target.elements) if (element) bind(element, OTHER);
    }
  };

  const lower = (node: Node): Expression => {
    switch (node.type) {
      case 'Identifier':
        return { kind: 'name', name: node.name };
      case 'StringLiteral':
        return { kind: 'text', value: node.value };
      case 'TemplateLiteral':
        if (node.expressions.length > 0) break;
        return { kind: 'text', value: node.quasis[0]?.value.cooked ?? '' };
      case 'BinaryExpression': {
        const [left, right] = [lower(node.left), lower(node.right)];
        const text = node.operator === '+' ? concatenation(left, right) : undefined;
        // An operator can compare a function or module, but neither call it nor hand it on.
        if (!text) outline.uses.push(call('typeof', left), call('typeof', right));
        return text ?? OTHER;
      }
      case 'UnaryExpression':
        return call('typeof', lower(node.argument));
      case 'AwaitExpression':
        return lower(node.argument);
      case 'TSAsExpression':
      case 'TSSatisfiesExpression':
      case 'TSNonNullExpression':
      case 'TSTypeAssertion':
        return lower(node.expression);
      case 'MemberExpression':
      case 'OptionalMemberExpression': {
        const [object, property] = [lower(node.object), key(node.property, node.computed)];
        if (!isText(property, 'constructor') || !mayBeFunction(node.object, object))
          return { kind: 'member', object, property };
        outline.uses.push(object);
        return { kind: 'module', name: 'Function' };
      }
      case 'CallExpression':
      case 'OptionalCallExpression':
      case 'NewExpression': {
        const callee = lower(node.callee);
        // Any function's constructor is `Function`, and only `this` is sure to be something else.
        const builds = callee.kind === 'member' && isText(callee.property, 'constructor');
        if (builds && 'object' in node.callee && node.callee.object.type !== 'ThisExpression' && node.arguments[0]) {
          outline.uses.push({ kind: 'module', name: 'Function' });
        }
        // The callback of `import('fs').then(…)` gets the module.
        if (callee.kind === 'member' && isText(callee.property, 'then') && isImport(callee.object)) {
          const [callback] = node.arguments;
          if (!callback || !('params' in callback)) outline.uses.push(callee.object);
          else if (callback.params[0]) bind(callback.params[0], callee.object);
        }
        return { kind: 'call', callee, args: node.arguments.map(lower) };
      }
      case 'ImportExpression':
        if (node.options) use(node.options);
        return call('import', lower(node.source));
      case 'ImportDeclaration': {
        if (node.importKind === 'type') return OTHER;
        const module = call('import', lower(node.source));
        outline.bindings.push({ name: '', value: module });
        for (const specifier of node.specifiers) {
          const imported = specifier.type === 'ImportSpecifier' ? specifier.imported : undefined;
          const name = imported?.type === 'Identifier' ? imported.name : imported?.value;
          const source: Expression = { kind: 'module', name: node.source.value };
          bind(specifier.local, name ? member(source, name) : source);
        }
        return OTHER;
      }
      case 'ExportAllDeclaration':
      case 'ExportNamedDeclaration':
        if (node.source) return call('import', lower(node.source));
        break;
      case 'TSImportEqualsDeclaration': {
        const reference = node.moduleReference;
        const external = reference.type === 'TSExternalModuleReference';
        bind(node.id, external ? call('require', lower(reference.expression)) : lower(reference));
        return OTHER;
      }
      case 'TSQualifiedName':
        return member(lower(node.left), node.right.name);
      case 'VariableDeclarator':
        bind(node.id, node.init ? lower(node.init) : OTHER);
        return OTHER;
      case 'AssignmentExpression':
        bind(node.left, lower(node.right));
        return node.left.type === 'Identifier' ? lower(node.left) : OTHER;
      case 'TSInterfaceDeclaration':
      case 'TSTypeAliasDeclaration':
      case 'TSDeclareFunction':
      case 'PrivateName':
      case 'MetaProperty':
        return OTHER;
    }
    for (const [field, value] of Object.entries(node)) {
      if (INERT_FIELD.test(field) || (field === 'key' && !('computed' in node && node.computed))) continue;
      for (const child of [value].flat()) {
        if (typeof child?.type !== 'string') continue;
        if (/^(id|params?)$/.test(field)) bind(child, OTHER);
        else use(child);
      }
    }
    return OTHER;
  };

  use(parseJavaScript(language, code).program);
  return outline;
}

function isText(expression: Expression, value: string): boolean {
  return expression.kind === 'text' && expression.value === value;
}

function isImport(expression: Expression): boolean {
  return expression.kind === 'call' && expression.callee.kind === 'module' && expression.callee.name === 'import';
}

/** The constructor of a function is `Function`: `(() => {}).constructor`, `x.constructor.constructor`. */
function mayBeFunction(node: Node, lowered: Expression): boolean {
  if (lowered.kind === 'member') return isText(lowered.property, 'constructor');
  const argument = node.type === 'CallExpression' ? node.arguments[0] : node;
  return argument?.type.endsWith('FunctionExpression') === true;
}
