/** The truth, kept apart from the rules: what has really happened, and what nobody can yet know. */
import assert from 'node:assert/strict';
import { KEY_LIFETIME_MS, SETTLE_MS, TIMEOUT_MS } from './bench.js';

/** A key's lifetime counts until the last attempt begins, so the receiver must know it until that one has landed. */
const MEMORY_MS = KEY_LIFETIME_MS + TIMEOUT_MS + SETTLE_MS;

export class Receiver {
  /** By operation, the write whose outcome nobody has seen. */
  doubts = new Map();
  /** Operations with an effect that no observation has reported yet. */
  unreported = new Set();
  #done = new Set();
  #applied = new Map();
  #firstSent = new Map();
  #onTheWay = [];

  /** Throws unless `write` may be sent at the time `at`. */
  checkDispatch(write, at) {
    const doubt = this.doubts.get(write.operation);
    for (const other of this.doubts.values()) {
      const related = [other.operation, other.own].includes(write.own) && write.effect !== 'read';
      assert.ok(other === doubt || !related, 'dispatched what another call may have done');
    }
    if (!doubt) return;
    assert.equal(write.effect, 'idempotent', 'dispatched a call in doubt that is not idempotent');
    assert.deepEqual([write.own, write.key], [doubt.own, doubt.key], 'changed the key or the tool while in doubt');
    assert.ok(at < this.#firstSent.get(write.key).at + KEY_LIFETIME_MS, 'repeated a key that may be forgotten');
  }

  send(write, now) {
    const meaning = [write.own, write.inputHash];
    if (!this.#firstSent.has(write.key)) this.#firstSent.set(write.key, { at: now, meaning });
    assert.deepEqual(this.#firstSent.get(write.key).meaning, meaning, 'sent one key with two inputs');
  }

  applyAt(write, at) {
    this.#onTheWay.push({ write, at });
  }

  /** Lands what has arrived by `now`. */
  tick(now) {
    const due = this.#onTheWay.filter(({ at }) => at <= now).sort((a, b) => a.at - b.at);
    this.#onTheWay = this.#onTheWay.filter(({ at }) => at > now);
    for (const { write, at } of due) this.apply(write, at);
  }

  apply({ operation, own, declared, effect, key }, at) {
    if (effect === 'read' || (effect === 'idempotent' && at < this.#applied.get(key) + MEMORY_MS)) return;
    this.#applied.set(key, at);
    assert.ok(!this.unreported.has(operation), `${operation} took effect twice`);
    this.unreported.add(operation);
    for (const id of new Set([operation, own])) {
      assert.ok(!(declared.includes(id) && this.#done.has(id)), `the declared operation ${id} took effect twice`);
      this.#done.add(id);
    }
  }
}
