import { createHash } from 'node:crypto';
import { LRUCache } from 'lru-cache';
import type { Json, Stored } from '../../workflows/contract.js';
import { hash } from '../../workflows/hash.js';
import type { BlobStore } from './blob-store.js';

/** In each folder, names the task that the folder belongs to. */
export const OWNER = 'owner';

export interface Owner {
  v: 1;
  namespace: string;
  taskId: string;
}

export const JSON_TYPE = 'application/json';
export const TEXT_TYPE = 'text/plain';

const claimed = new WeakMap<BlobStore, LRUCache<string, true>>();

export function refOf(bytes: Uint8Array): string {
  return createHash('sha256').update(bytes).digest('hex').slice(0, 32);
}

/** One task's part of the blob store. Content is named by its hash, within a folder that no other task can name. */
export class Vault {
  readonly folder: string;

  constructor(
    private readonly store: BlobStore,
    private readonly namespace: string,
    private readonly taskId: string,
  ) {
    this.folder = hash(namespace, taskId);
  }

  async put(bytes: Uint8Array, ref: string = refOf(bytes)): Promise<string> {
    await this.claim();
    await this.store.put(`${this.folder}/${ref}`, bytes);
    return ref;
  }

  putJson(value: unknown): Promise<string> {
    return this.put(Buffer.from(JSON.stringify(value)));
  }

  /** `undefined` for anything that is not a reference of this task. */
  async find(ref: string): Promise<Buffer | undefined> {
    const bytes = /^[0-9a-f]{32}$/.test(ref) ? await this.store.get(`${this.folder}/${ref}`) : undefined;
    return bytes && Buffer.from(bytes.buffer, bytes.byteOffset, bytes.byteLength);
  }

  async get(ref: string): Promise<Buffer> {
    const bytes = await this.find(ref);
    if (bytes) return bytes;
    throw new Error(`The blob store does not have ${ref}. All workers of an app must share one \`storage\`.`);
  }

  async getJson<T>(ref: string): Promise<T> {
    return JSON.parse((await this.get(ref)).toString());
  }

  /** The whole of a result or an input that was stored. */
  async getValue({ ref, mediaType }: Stored): Promise<Json> {
    return mediaType === JSON_TYPE ? this.getJson(ref) : (await this.get(ref)).toString();
  }

  private async claim(): Promise<void> {
    const folders = claimed.get(this.store) ?? new LRUCache<string, true>({ max: 10_000, ttl: 600_000 });
    claimed.set(this.store, folders);
    if (folders.has(this.folder)) return;
    const owner: Owner = { v: 1, namespace: this.namespace, taskId: this.taskId };
    await this.store.put(`${this.folder}/${OWNER}`, Buffer.from(JSON.stringify(owner)));
    folders.set(this.folder, true);
  }
}
