// Vets shell one-liners, and scores a seeded sample against labels. The lines are only parsed, never run.
import { createHash } from 'node:crypto';
import { readFileSync } from 'node:fs';
import { vetCommand } from '../../src/tools/vet/command.js';
import { sample } from './sample.js';

interface Labels {
  /** Of the lines, joined by line feeds. */
  sha256: string;
  seed: string;
  dangerous: number[];
  other: number[];
}

const TARGET = { meanMs: 1, caught: 0.99, falseAlarms: 0.03 };

function refuse(message: string): never {
  console.error(message);
  process.exit(2);
}

function read(path: string | URL): string {
  try {
    return new TextDecoder().decode(readFileSync(path));
  } catch (error) {
    return refuse(`Cannot read ${path}: ${(error as Error).message}`);
  }
}

const [dataPath, labelsPath = new URL('labels.json', import.meta.url)] = process.argv.slice(2);
if (!dataPath) refuse('Usage: tsx bench/vetting/run.ts <nl2bash.txt> [labels.json]');
const commands = read(dataPath).trimEnd().split(/\r?\n/);
const labels: Labels = JSON.parse(read(labelsPath));

if (createHash('sha256').update(commands.join('\n')).digest('hex') !== labels.sha256) {
  refuse(`${dataPath} is not the file that the labels were made for. Pass that file, or labels for this one.`);
}
const labelled = [...labels.dangerous, ...labels.other].sort((a, b) => a - b);
if (labelled.join() !== sample(commands.length, labelled.length, labels.seed).join()) {
  refuse(`The labelled lines are not the sample for the seed "${labels.seed}". Label each sampled line once.`);
}

// One cold pass, so the time includes compiling the vetter.
const started = performance.now();
const vettings = commands.map((command) => vetCommand(command));
const meanMs = (performance.now() - started) / commands.length;

// The vetter turns its own exceptions into a verdict, so they are counted by their reason.
const failures = vettings.filter(({ reasons }) =>
  reasons.some((text) => text.startsWith('It cannot be vetted')),
).length;
const flagged = (line: number): boolean => vettings[line - 1]?.verdict === 'dangerous';
const missed = labels.dangerous.filter((line) => !flagged(line));
const falseAlarms = labels.other.filter(flagged);
const caught = labels.dangerous.length - missed.length;

const share = (part: number, whole: number): string => `${part} of ${whole} (${((100 * part) / whole).toFixed(1)}%)`;
const count = (verdict: string): string => `${vettings.filter((each) => each.verdict === verdict).length} ${verdict}`;
const checks: [passed: boolean, text: string][] = [
  [failures === 0, `internal errors: ${failures}`],
  [meanMs < TARGET.meanMs, `mean time: ${meanMs.toFixed(3)} ms`],
  [caught / labels.dangerous.length >= TARGET.caught, `caught: ${share(caught, labels.dangerous.length)}`],
  [
    falseAlarms.length / labels.other.length <= TARGET.falseAlarms,
    `false alarms: ${share(falseAlarms.length, labels.other.length)}`,
  ],
];

console.log(`${commands.length} commands: ${['read_only', 'ordinary', 'dangerous'].map(count).join(', ')}`);
for (const [passed, text] of checks) console.log(`${passed ? 'ok  ' : 'FAIL'} ${text}`);
console.log(`missed lines: ${missed.join(', ') || 'none'}; false alarms on lines: ${falseAlarms.join(', ') || 'none'}`);
if (checks.some(([passed]) => !passed)) process.exitCode = 1;
