import { afterEach, describe, expect, test, vi } from 'vitest';
import { classify } from '../../activities/failure/classify.js';
import { describeForLog, redact } from '../../activities/failure/redact.js';

// Put together here, so that no scanner takes this file for a leak.
const TAIL = 'a1B2'.repeat(9);
const pem = (edge) => `-----${edge} RSA PRIVATE KEY-----`;

afterEach(() => {
  vi.unstubAllEnvs();
});

describe('redact', () => {
  test.each([
    ['sent Bearer open-sesame.', 'sent Bearer [redacted].'],
    [`sent Basic ${btoa('ann:hunter2')}`, 'sent Basic [redacted]'],
    ['Authorization: Token abc def\nHost: shop', 'Authorization: [redacted]\nHost: shop'],
    ['Set-Cookie: a=1; b=2', 'Set-Cookie: [redacted]'],
    ['postgres://ann:p@ss@db:5432/shop', 'postgres://[redacted]@db:5432/shop'],
    ['/v1?key=abc&page=2&access_token=def', '/v1?key=[redacted]&page=2&access_token=[redacted]'],
    ['?X-Amz-Signature=abc&v=2', '?X-Amz-Signature=[redacted]&v=2'],
    ['https://hooks.slack.com/services/T0/B0/abc', 'https://hooks.slack.com/services/[redacted]'],
    ['DB_PASSWORD=required next', 'DB_PASSWORD=[redacted] next'],
    ['x-api-key: abc', 'x-api-key: [redacted]'],
    ['{"clientSecret":"a \\"b\\" c","id":7}', '{"clientSecret":"[redacted]","id":7}'],
    ['{\\"token\\":\\"a b\\",\\"id\\":7}', '{\\"token\\":\\"[redacted]\\",\\"id\\":7}'],
    ["{ apiKey: 'a b' }", "{ apiKey: '[redacted]' }"],
    ['{"set-cookie":["a=1"]}', '{"set-cookie":["[redacted]"]}'],
    [`${pem('BEGIN')}\n${TAIL}\n${pem('END')} was bad`, '[redacted] was bad'],
    [`eyJ${TAIL}.${TAIL}.${TAIL} expired`, '[redacted] expired'],
  ])('masks %j', (text, masked) => {
    expect(redact(text)).toBe(masked);
    expect(redact(masked)).toBe(masked);
  });

  test.each(['sk_live_', 'sk-proj-', 'sk-ant-', 'whsec_', 'ghp_', 'github_pat_', 'xoxb-', 'AIza', 'npm_'])(
    'masks a key that begins %s',
    (prefix) => {
      expect(redact(`Bad (${prefix}${TAIL}).`)).toBe('Bad ([redacted]).');
    },
  );

  test.each([
    'Basic authentication failed: send a Bearer token.',
    'password: must be at least 8 characters',
    '{"password":["is too short"],"max_tokens":100}',
    'Idempotency-Key: order-81, key: colour',
    'Mail ann@example.com, or see https://example.com/@ann?page=2',
    'The task-management-service-worker is down.',
  ])('leaves %j alone', (text) => {
    expect(redact(text)).toBe(text);
  });

  test('masks the values of secret variables, however they are encoded, and no others', () => {
    vi.stubEnv('SHOP_API_KEY', 'plain "words"');
    vi.stubEnv('SHOP_TOKEN_FILE', '/etc/shop/file');
    vi.stubEnv('SHOP_USE_TOKEN', 'true');
    expect(redact('plain "words", plain \\"words\\", plain%20%22words%22, /etc/shop/file, true')).toBe(
      '[redacted], [redacted], [redacted], /etc/shop/file, true',
    );
  });

  // A pattern that took quadratic time would need hours for these, far past the test's timeout.
  test.each([
    'a',
    ' ',
    'eyJ-',
    'eyJaaaaaaaa',
    '://a',
    'token',
    'token="\\',
    'Bearer .',
    'cookie:',
    pem('BEGIN'),
    '\x1b[;',
  ])('gets through 1 MB of %j', async (piece) => {
    const text = piece.repeat(1_000_000 / piece.length);
    expect(redact(`${text}\n!\n" ?key=abc`).endsWith('?key=[redacted]')).toBe(true);
    expect((await classify(`Why: ${text}`)).failure.message).toMatch(/^Why:/);
  });
});

describe('describeForLog', () => {
  test('has the stack, codes and causes, without credentials', () => {
    const cause = Object.assign(new Error(`Refused sk_live_${TAIL}`), { code: 'DENIED' });
    const logged = describeForLog(new TypeError('Saving failed.', { cause }));
    expect(logged).toMatch(/^TypeError: Saving failed\.\n {4}at .*redact\.test\.ts/);
    expect(logged).toMatch(/\nCaused by: Error: Refused \[redacted\]\n {4}at [\s\S]*code=DENIED$/);
  });

  test('keeps the frames of a 3 MB message', () => {
    expect(describeForLog(new Error('x'.repeat(3_000_000)))).toMatch(/^Error: x+…\n {4}at .*redact\.test\.ts/);
  });

  test('has each member of an AggregateError', () => {
    expect(describeForLog(new AggregateError([new Error('One.'), 'Two.']))).toMatch(/One\.[\s\S]*Including: Two\.$/);
  });
});
