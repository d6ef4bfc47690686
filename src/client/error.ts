export type BelayerErrorCode = 'INVALID_INPUT' | 'NO_SERVER' | 'NO_WORKER' | 'NOT_FOUND' | 'TASK_OVER';

/** What the client throws. The message names the cause and the remedy; branch on `code`. */
export class BelayerError extends Error {
  override readonly name: string = 'BelayerError';

  constructor(
    readonly code: BelayerErrorCode,
    message: string,
    options?: ErrorOptions,
  ) {
    super(message, options);
  }
}

export function hasCode(error: unknown, ...codes: BelayerErrorCode[]): error is BelayerError {
  return error instanceof BelayerError && codes.includes(error.code);
}

export function invalid(message: string): BelayerError {
  return new BelayerError('INVALID_INPUT', message);
}
