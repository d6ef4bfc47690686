import { once } from 'node:events';
import { connect, createServer } from 'node:net';
import { serve } from '../support/http.js';
import { FAULTS } from './faults.js';
import { draw, pick } from './seeded.js';
import { TOOLS } from './workload.js';

export const WEIGHTS = {
  none: 72,
  429: 5,
  503: 4,
  reset: 4,
  'lost reply': 5,
  '503 after commit': 3,
  'late commit': 4,
  'no reply': 3,
};
const REFUSED_SHARE = 0.04;
/** This share of operations is throttled for a whole round of attempts, so that it escalates or is planned again. */
const STUBBORN_SHARE = 0.08;

/** The outside world of a chaos run. Its records are the truth that the tasks are held to. */
export async function startReceiver(seed) {
  const operations = new Map();
  const recordOf = (op) => {
    if (!operations.has(op)) operations.set(op, { located: 0, requests: [], effects: [] });
    return operations.get(op);
  };
  let trap;
  const spring = async (point, call) => {
    if (trap?.point !== point || TOOLS[call.tool].effect !== trap.effect) return false;
    const { strike, resolve } = trap;
    trap = undefined;
    await strike(call);
    resolve(call);
    return true;
  };

  const routes = {
    async '/locate'({ json: call }) {
      const record = recordOf(call.op);
      const refused = draw(seed, call.op, 'refused', record.located++) < REFUSED_SHARE;
      const struck = await spring('before the write', call);
      return { body: { address: refused && !struck ? deadEnd.url : `${server.url}/act` } };
    },
    '/records'({ json: { op } }) {
      const [data] = recordOf(op).effects;
      return { body: { happened: data !== undefined, data } };
    },
    async '/act'({ json: call, key, at }, response) {
      const { effect } = TOOLS[call.tool];
      const { requests, effects } = recordOf(call.op);
      const throttled = requests.length < 3 && draw(seed, call.op, 'stubborn') < STUBBORN_SHARE;
      const fault = throttled ? '429' : pick(WEIGHTS, seed, call.op, requests.length);
      requests.push({ ...call, key, at, fault });
      const act = () => {
        const known = effect === 'idempotent' && effects.find((earlier) => earlier.key === key);
        const body = known || { op: call.op, key };
        if (!known && effect !== 'read') effects.push(body);
        return { body };
      };
      const reply = FAULTS[fault](act, response);
      if (fault === 'none') await spring('after the commit', call);
      return reply;
    },
  };
  const deadEnd = await holdClosedPort();
  const server = await serve((request, response) => {
    // A kept connection that is closed while idle could swallow a request, which neither side would then account for.
    response.setHeader('connection', 'close');
    return routes[request.url](request, response);
  });

  return {
    url: server.url,
    recordOf,
    /** Runs `strike` when a call with this effect next reaches `point`, holding back the answer. Resolves to that call. */
    ambush: (point, effect, strike) =>
      new Promise((resolve) => {
        trap = { point, effect, strike, resolve };
      }),
    close: () => Promise.all([server.close(), deadEnd.close()]),
  };
}

/** The near end of a connection: a port that refuses callers, and that no other program can take meanwhile. */
async function holdClosedPort() {
  const host = '127.0.0.1';
  const server = createServer();
  await once(server.listen(0, host), 'listening');
  const socket = connect({ host, port: server.address().port, localAddress: host });
  await once(socket, 'connect');
  return { url: `http://${host}:${socket.localPort}`, close: () => server.close() && socket.end() };
}
