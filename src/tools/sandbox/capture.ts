/** What is kept of a stream: its beginning and its end. */
export interface Captured {
  kept: Buffer;
  /** How many bytes are missing from `kept`, and where. */
  dropped: number;
  gapAt: number;
}

const TAIL_BYTES = 64 * 1024;

/** Keeps at most `limit` bytes of a stream, however much is written and however small the pieces. */
export class Capture {
  readonly #headLimit: number;
  #head = Buffer.alloc(0);
  #headLength = 0;
  #tail = Buffer.alloc(0);
  #total = 0;

  constructor(limit: number) {
    this.#headLimit = limit - TAIL_BYTES;
  }

  write(chunk: Buffer): void {
    this.#total += chunk.length;
    const needed = Math.min(this.#headLength + chunk.length, this.#headLimit);
    if (needed > this.#head.length) this.#head = Buffer.concat([this.#head], Math.min(needed * 2, this.#headLimit));
    const copied = chunk.copy(this.#head, this.#headLength);
    this.#headLength += copied;
    if (copied < chunk.length) this.#tail = Buffer.concat([this.#tail, chunk.subarray(copied)]).subarray(-TAIL_BYTES);
  }

  end(): Captured {
    const kept = Buffer.concat([this.#head.subarray(0, this.#headLength), this.#tail]);
    return { kept, dropped: this.#total - kept.length, gapAt: this.#headLength };
  }
}
