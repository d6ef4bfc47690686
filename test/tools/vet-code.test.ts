// The programs in this file are text to parse. Never run them.
import { describe, expect, test } from 'vitest';
import { codeSyntaxError, vetCode } from '../../src/tools/vet/code.js';

/** Each row is a program, and the name that its one reason must begin with. */
function expectFlagged(language, rows) {
  const found = rows.map(([code]) => [code, ...vetCode(language, code).reasons.map((reason) => reason.split('`')[1])]);
  expect(found).toEqual(rows);
}

function expectOrdinary(language, programs) {
  const vettings = programs.map((code) => ({ code, ...vetCode(language, code) }));
  expect(vettings.filter(({ verdict }) => verdict !== 'ordinary')).toEqual([]);
}

describe('Python', () => {
  test('flags what deletes, starts programs, kills or runs computed text', () => {
    expect(vetCode('python', 'import shutil\nshutil.rmtree("data")')).toEqual({
      verdict: 'dangerous',
      reasons: ['`shutil.rmtree` deletes files.'],
    });
    expectFlagged('python', [
      ['import os\nos.system("ls")', 'os.system'],
      ['import subprocess\nsubprocess.run(["ls"], stdout=subprocess.PIPE)', 'subprocess.run'],
      ['print(f"{eval(input())}")', 'eval'],
      ['def f(x=exec("1")): pass', 'exec'],
      ['import os\nos.kill(1, 9)', 'os.kill'],
      ['from pathlib import Path\nPath("a").unlink()', '.unlink'],
      ['from pathlib import Path\nfor p in Path().iterdir(): p.chmod(0)', 'p.chmod'],
      ['open("/etc/hosts", "w")', 'open'],
      ['db.execute("DROP TABLE users")', 'db.execute'],
    ]);
  });

  test('follows imports, aliases and reflection', () => {
    expectFlagged(
      'python',
      [
        'from os import system as s\ns("ls")',
        'from os import (\n  path,  # paths\n  system,\n)\nsystem("ls")',
        'from os import *\nsystem("ls")',
        'import json, os as o\no.system("ls")',
        'import os.path\nos.system("ls")',
        'def f(): b("ls")\nimport os\na = os\nb = a.system',
        'import os\ngetattr(os, "sys" + "tem")("ls")',
        'import os\nos.__dict__["\\x73ystem"]("ls")',
        '__import__("os").system("ls")',
        'from importlib import import_module as load\nload("os").system("ls")',
        'import sys\nsys.modules["os"].system("ls")',
        'import shutil\nshutil.os.system("ls")',
        'import os\nlist(map(os.system, ["ls"]))',
        'import os\nclass A:\n    run = os.system\nA.run("ls")',
        'import os\n@os.system\ndef f(): pass',
        'import os\nos.ｓｙｓｔｅｍ("ls")',
        'import os\n# a comment\ros.system("ls")',
        '\uFEFFimport os\r\nif True:\r\n    os.system("ls")\r\n',
      ].map((code) => [code, 'os.system']),
    );
  });

  test('flags what it cannot follow', () => {
    expectFlagged('python', [
      ['import os\ngetattr(os, name)()', 'os.*'],
      ['import os\nrun(os)', 'os'],
      ['m = __import__(name)', '__import__'],
      ['def f(eval): pass\neval("1")', 'eval'],
      ['__builtins__.eval("1")', 'eval'],
    ]);
    expect(vetCode('python', 'a = 1\nb = = 2').reasons).toEqual(['It cannot be vetted: line 2 cannot be parsed.']);
    expect(vetCode('python', '# coding: utf-7\npass').reasons).toEqual([expect.stringContaining('utf-7')]);
  });

  test('passes everyday code, mentions and look-alikes', () => {
    expectOrdinary('python', [
      '',
      '# os.system("ls")\nprint("shutil.rmtree(a)", """eval(1)""")',
      'import os, sys, json\nprint(os.path.join(os.getcwd(), os.environ[sys.argv[1]]), hasattr(os, "fork"))',
      'import re, ast, platform\nre.compile("a"); ast.literal_eval("1"); platform.system(); model.eval()',
      'items = [1]\nitems.remove(1)\nprint(dict(eval=1), getattr(items, name))',
      'for os in ["linux"]: print([os])\nsh = book.sheet()\nsh.write(1)',
      'with open("out.txt", "w") as f:\n    f.write("a")',
      'node = head\nwhile node:\n    node = node.next',
      'def f():\n    yield\nx = 1.',
      'match x:\n    case [a, *_] if (n := a): pass',
      'db.execute("SELECT 1 -- drop table a")',
    ]);
  });
});

describe('JavaScript and TypeScript', () => {
  test('flags what deletes, starts programs, kills or runs computed text', () => {
    expectFlagged('javascript', [
      ['import { execSync } from "node:child_process"; execSync("ls")', 'child_process.execSync'],
      ['import { exec } from "child_process"; const run = promisify(exec)', 'child_process.exec'],
      ['eval(text)', 'eval'],
      ['(0, eval)(text)', 'eval'],
      ['globalThis["ev" + "al"](text)', 'eval'],
      ['[].map.constructor(text)()', 'Function'],
      ['new Function(text)()', 'Function'],
      ['(() => {}).constructor(text)()', 'Function'],
      ['import vm from "vm"; vm.runInThisContext(text)', 'vm.runInThisContext'],
      ['import "data:text/javascript,1"', 'import'],
      ['process.kill(1)', 'process.kill'],
      ['require("fs").writeFileSync("/etc/hosts", "")', 'fs.writeFileSync'],
    ]);
  });

  test('follows imports, aliases and reflection', () => {
    expectFlagged(
      'typescript',
      [
        'const { rm } = require("fs"); rm("a")',
        'const { promises: { rm: wipe } } = require("fs"); await wipe("a")',
        'import { rm as wipe } from "node:fs/promises"; await wipe("a")',
        'import * as f from "fs"; f.default.promises?.rm("a")',
        'import f = require("fs"); (f as any)!["rm"]("a")',
        'const f = await import(`fs`); let g; g = f.rm; g("a")',
        'import { createRequire } from "module"; createRequire(import.meta.url)("fs").rm("a")',
        'Reflect.get(process.getBuiltinModule("fs"), "rm")("a")',
        'import("fs").then((m) => m.rm("a"))',
        'import fs from "fs"; ["a"].forEach(fs.rm)',
        'import fs from "fs"; class A { static x = { [fs.rm("a")]: 1 } }',
        '\uFEFF#!/usr/bin/env node\r\nrequire("fs").rm("a")\r\n',
      ].map((code) => [code, 'fs.rm']),
    );
  });

  test('flags what it cannot follow', () => {
    expectFlagged('javascript', [
      ['import fs from "fs"; fs[name]("a")', 'fs.*'],
      ['import fs from "fs"; run({ fs })', 'fs'],
      ['import("fs").then(run)', 'fs'],
      ['const m = await import(name)', 'import'],
    ]);
    expect(vetCode('javascript', 'let a: number').verdict).toBe('dangerous');
  });

  test('passes everyday code, mentions and look-alikes', () => {
    expectOrdinary('typescript', [
      '// eval(1)\nconsole.log("child_process.exec", { eval: 1 })',
      'import fs from "fs"; fs.writeFileSync("out", fs.readFileSync(process.argv[n], "utf8"))',
      'const { readFile } = await import("node:fs/promises"); import("fs").then(({ readFile }) => readFile("a"))',
      '/a/.exec("a"); new Map().delete(1); process.exitCode = 1',
      'function process(x) { return x } [1].map(process); const del = (a) => a; del(1)',
      'if (typeof process === "object" && f instanceof Function && require.main === module) f()',
      'interface A { eval: Function } const f = (g: Function): Function => g; class B { eval() {} }',
      'class A { clone() { return new this.constructor() } }',
    ]);
  });
});

describe('vetCode', () => {
  test('puts resolved calls to the rules, which may add or clear a finding', () => {
    const rules = [
      ({ name, args }) => (name === 'os.remove' && args[0] === 'scratch' ? { allow: 'ordinary' } : undefined),
      ({ language, name }) => (name === 'smtplib.SMTP' ? { dangerous: `It sends mail from ${language}.` } : undefined),
    ];
    const vet = (code) => vetCode('python', `from os import remove as r\nfrom smtplib import SMTP\n${code}`, { rules });
    expect(vet('r("scratch")').verdict).toBe('ordinary');
    expect(vet('r("scratch"); r(path)').verdict).toBe('dangerous');
    expect(vet('SMTP()').reasons).toEqual(['It sends mail from python.']);
  });

  test('flags input past its limits or in another language, without throwing', () => {
    for (const language of ['python', 'javascript']) {
      expect(vetCode(language, 'a\n'.repeat(100_001)).reasons).toEqual([expect.stringContaining('too long')]);
      expect(vetCode(language, `${'['.repeat(5000)}${']'.repeat(5000)}`).verdict).toBe('dangerous');
    }
    expect(vetCode('ruby', '1').reasons).toEqual([expect.stringContaining('got "ruby"')]);
  });
});

describe('codeSyntaxError', () => {
  test.each([
    ['javascript', 'const a = 1;\nconst = 2;', 2, 'Unexpected token'],
    ['typescript', 'let a: number;\r\n\r\nlet b: = 1;', 3, 'Unexpected token'],
    ['python', 'a = 1\nprint((a)\nb = 2', 2, "'(' was never closed"],
    ['python', 'a = [1)\n', 1, "unmatched ')'"],
    ['python', 'a = 1\r\nb = "c\r\n', 2, 'unterminated string literal'],
    ['python', 'a = 1\n\ndef f(b: int)\n    pass', 3, "expected ':'"],
  ])('gives the line of an error in %s %j', (language, code, line, message) => {
    expect(codeSyntaxError(language, code)).toEqual({ line, message });
  });

  test.each([
    ['javascript', 'import a from "a"; const b = require("b"); await b(a)'],
    ['typescript', 'enum A { B } const c = <T,>(d: T) => d satisfies T'],
    ['python', 'f = lambda a, /: a[*b]'],
    ['python', 'print(f"{a["("]}", f"{\n1}")'],
    ['python', 'a = (1\n  if b  # it\'s (\n  else """\nif )""")\nif a \\\n  and b: pass'],
  ])('accepts valid %s %j', (language, code) => {
    expect(codeSyntaxError(language, code)).toBeUndefined();
  });
});
