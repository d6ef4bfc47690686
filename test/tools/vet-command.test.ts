// The commands in this file are text to parse. Never run them.
// biome-ignore-all lint/suspicious/noTemplateCurlyInString: these are shell expansions
import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { commandSyntaxError, vetCommand } from '../../src/tools/vet/command.js';
import { expectAll, lines } from './verdicts.js';

/** Every place where a command runs. */
const PLACES = [
  ...lines`
    CMD
    ls && CMD
    false || CMD
    ls; CMD
    ls | CMD
    ! CMD
    time CMD
    (CMD)
    { CMD; } 2>/dev/null
    echo "a $(CMD) b"
    x=$(CMD)
    cat <(CMD)
    ls | tee >(CMD)
    cat <<< "$(CMD)"
    echo {a,$(CMD)}
    if true; then ls; elif false; then ls; else CMD; fi
    for f in a b; do CMD; done
    for f in $(CMD); do ls; done
    while CMD; do ls; done
    case a in a) CMD;; esac
    [[ -n $(CMD) ]]
    env CMD
    env -- a=1 CMD
    command CMD
    timeout -s KILL 5 CMD
    nice -n 5 stdbuf -oL CMD
    /usr/bin/time -p CMD
    find . -name a -exec CMD {} +
    find . -exec ls {} \; -exec CMD {} \;
    ls | xargs -n 1 CMD
    ls | xargs -I % CMD %
  `,
  'echo `CMD`',
  'echo ${x:-$(CMD)}',
  'cat <<END\n$(CMD)\nEND',
  'ls # a comment\nCMD',
];

/** More such places, which are never read-only themselves. */
const ACTIVE_PLACES = [
  ...lines`
    f() { CMD; }; f
    coproc CMD
    trap 'CMD' EXIT
    eval 'CMD'
    exec CMD
    echo $(( $(CMD) + 1 ))
    a=(1 $(CMD))
    env -u A -i B=1 CMD
    env -S 'CMD'
    nohup CMD &
    busybox CMD
    flock lock -c 'CMD'
    watch -n 1 'CMD'
    bash -c 'CMD'
    sh -euo pipefail -c "sh -c 'CMD'"
    bash <<< 'CMD'
    echo 'CMD' | sh
    echo 'CMD' | at now
    echo 'CMD' > job.sh; sh job.sh
    ssh -p 22 host CMD
    ssh host -t 'cd a && CMD'
    ssh -o ProxyCommand='CMD' host
    ls | parallel -j 4 CMD {}
    parallel ::: 'CMD' ls
    fd -e log -x CMD
    find . -execdir sh -c 'CMD "$1"' _ {} \;
    awk 'BEGIN { system("CMD") }'
    awk '{ print | "CMD" }'
    awk 'BEGIN { "CMD" | getline x }'
    sed '1e CMD' notes
    tar -xf a.tar --to-command='CMD'
    tmux new -d -s a 'CMD'
    docker exec -u 1 box CMD
    kubectl exec pod -- CMD
    uv run CMD
    git -c alias.x='!CMD' x
    git submodule foreach 'CMD'
    GIT_PAGER='CMD' git log
    alias go='CMD'; go
  `,
  'bash <<END\nCMD\nEND',
  "cat > job <<'END'\n#!/bin/sh\nCMD\nEND\n./job",
];

const put = (places, command) => places.map((place) => place.replace('CMD', command));

describe('vetCommand', () => {
  test('finds a deletion wherever it would run, and says so', () => {
    for (const command of put([...PLACES, ...ACTIVE_PLACES], 'rm -r data')) {
      expect(vetCommand(command), command).toEqual({
        verdict: 'dangerous',
        reasons: [expect.stringMatching(/^`rm -r data.*` deletes files\.$/)],
      });
    }
  });

  test('judges those places by the command in them', () => {
    expectAll('ordinary', put([...PLACES, ...ACTIVE_PLACES], 'touch data'));
    expectAll('ordinary', put(ACTIVE_PLACES, 'ls data'));
    const withoutTee = PLACES.filter((place) => !place.includes('tee'));
    expectAll('read_only', put(withoutTee, 'ls data'));
  });

  test('sees through quoting, paths and other spellings of a name', () => {
    expectAll('dangerous', [
      ...lines`
        \rm a
        'r'"m" a
        r\m a
        $'\x72m' a
        /bin/rm a
        ../../bin/rm a
        "$prefix"/bin/rm a
        RM a
        mkfs.ext4 disk
        python3.12 -c 'import shutil; shutil.rmtree("a")'
        flag=-delete; find . $flag
        find . -name "*.tmp"-exec rm {} \;
      `,
      'r\\\nm a',
    ]);
  });

  test('ignores text that only mentions a dangerous command', () => {
    expectAll('read_only', [
      ...lines`
        echo 'rm -rf /' "sudo reboot"
        echo '$(rm -r data)'
        grep -rn "chmod 777" src
        ls # rm -r data
        which rm kill
        command -v rm
        find . -name rm -exec echo rm {} \;
        ls | xargs echo rm
      `,
      "cat <<'END'\n$(rm -r data)\nEND",
    ]);
    expectAll('ordinary', [
      ...lines`
        git commit -m "Stop running rm -rf in the build"
        git commit -m --amend
        find . -name -delete
        alias wipe='rm -r data'
        awk '/system("rm a")|b/ { print "rm a | sh" }' notes
        python3 -c 'print("os.system(1)")'
        psql -c "select 'drop table a; delete from b'"
      `,
      'git commit -m "$(cat <<\'END\'\nExplain `rm -rf /`\nEND\n)"',
      "cat > clean.sh <<'END'\nrm -r build\nEND",
    ]);
  });

  test('flags what cannot be parsed, at any depth', () => {
    for (const command of ['echo "a', 'if ls; then', 'echo $(ls; fi)', "bash -c 'echo (a'", 'l\0s']) {
      expect(vetCommand(command), command).toMatchObject({
        verdict: 'dangerous',
        reasons: expect.arrayContaining([expect.stringContaining('cannot be parsed')]),
      });
    }
  });

  test('flags input past its limits, and names the limit', () => {
    expect(vetCommand(`echo ${'a'.repeat(100_000)}`).reasons).toEqual([
      'It is too long to vet: over 100000 characters.',
    ]);
    for (const command of [`${'env '.repeat(40)}ls`, `${'echo $('.repeat(40)}ls${')'.repeat(40)}`]) {
      expect(vetCommand(command).reasons).toEqual(['It is nested too deeply to vet: over 32 levels.']);
    }
    expect(vetCommand('$('.repeat(1001)).reasons).toEqual(['It has too many substitutions to vet: over 1000.']);
    expect(vetCommand(undefined).reasons).toEqual(['It cannot be vetted: expected a string, got undefined.']);
  });

  test('gives few reasons, each short and free of control characters', () => {
    const command = Array.from({ length: 30 }, (_, n) => `rm '${n}\x1b[2J\u202e\n${'a'.repeat(500)}'`).join(';');
    const { reasons } = vetCommand(command);
    expect(reasons).toHaveLength(11);
    expect(reasons.at(-1)).toBe('And 20 more.');
    for (const reason of reasons) expect(reason).toMatch(/^\P{C}{1,100}$/u);
  });

  test('never fails on a jumble of shell syntax', () => {
    const pieces = `find xargs sed awk git ssh env sh tar -c -e -I -exec {} \\; ' " $( ) \` | > << ; $x \${ } (( s/a/ [ \n`;
    fc.assert(
      fc.property(fc.array(fc.constantFrom(...pieces.split(' ')), { maxLength: 12 }), (words) => {
        expect(vetCommand(words.join(' ')).reasons.join()).not.toContain('cannot be vetted');
      }),
      { numRuns: 2000, seed: 1 },
    );
  });
});

describe('rules', () => {
  const allowBuildRemoval = ({ name, args }) =>
    name === 'rm' && args.join(' ') === '-r build' ? { allow: 'ordinary' } : undefined;

  test('see every command that would run, with undefined for what is not known', () => {
    const calls = [];
    vetCommand(`/usr/bin/env deploy 'a b' "$x" | xargs wc -l`, { rules: [(call) => void calls.push(call)] });
    expect(calls.map(({ language, name, args }) => [language, name, ...args])).toEqual([
      ['shell', 'env', 'deploy', 'a b', undefined],
      ['shell', 'deploy', 'a b', undefined],
      ['shell', 'xargs', 'wc', '-l'],
      ['shell', 'wc', '-l', undefined],
    ]);
  });

  test('add a reason, which beats any allowance', () => {
    const rules = [() => ({ allow: 'read_only' }), ({ name }) => name === 'deploy' && { dangerous: 'It ships.' }];
    expect(vetCommand("sh -c 'deploy now'", { rules })).toEqual({ verdict: 'dangerous', reasons: ['It ships.'] });
  });

  test('clear the call that they allow, and nothing around or within it', () => {
    const verdict = (command, rule) => vetCommand(command, { rules: [rule] }).verdict;
    expect(verdict('rm -r build', allowBuildRemoval)).toBe('ordinary');
    expect(verdict('rm -r build; rm -r src', allowBuildRemoval)).toBe('dangerous');
    expect(verdict('ls | xargs rm -r build', allowBuildRemoval)).toBe('dangerous');
    expect(verdict('rm -r build > /dev/sda', allowBuildRemoval)).toBe('dangerous');

    const allowSudo = ({ name }) => (name === 'sudo' ? { allow: 'read_only' } : undefined);
    expect(verdict('sudo ls', allowSudo)).toBe('read_only');
    expect(verdict('sudo rm a', allowSudo)).toBe('dangerous');
  });

  test('fail closed when they throw or answer nonsense', () => {
    const throws = () => {
      throw new Error('no policy file');
    };
    expect(vetCommand('ls', { rules: [throws] }).reasons).toEqual(['A vetting rule failed on `ls`: no policy file.']);
    for (const rule of [async () => undefined, () => ({ allow: true }), () => 'dangerous']) {
      expect(vetCommand('ls', { rules: [rule] }).reasons).toEqual([expect.stringContaining('it must return')]);
    }
  });
});

describe('commandSyntaxError', () => {
  test('gives the line of the first error', () => {
    expect(commandSyntaxError('ls\nls\necho "a')).toEqual({ line: 3, message: 'unterminated double quote' });
    expect(commandSyntaxError('ls\necho $(ls; fi)')).toMatchObject({ line: 2 });
  });

  test('leaves a tree deeper than the stack to the verdict', () => {
    const command = `echo $((${'1+'.repeat(40_000)}1))`;
    expect(commandSyntaxError(command)).toBeUndefined();
    expect(vetCommand(command).verdict).toBe('dangerous');
  });

  test('accepts a valid command, however dangerous', () => {
    expect(commandSyntaxError('for f in *; do\n  rm "$f"\ndone')).toBeUndefined();
  });
});
