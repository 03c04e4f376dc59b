const ERROR_CODES = [
  'INVALID_ARGUMENT',
  'INVALID_CONFIG',
  'NOT_FOUND',
  'CONFLICT',
  'CLOSED',
  'ABORTED',
  'UNSUPPORTED',
  'UNAVAILABLE',
  'TIMEOUT',
  'MAPS_PENDING',
  'NO_CAPACITY',
  'LIMIT_EXCEEDED',
  'DATA_LOST',
  'OUTPUT_CHANGED',
  'UNAUTHENTICATED',
  'PERMISSION_DENIED',
  'INTERNAL',
] as const;

export type ErrorCode = (typeof ERROR_CODES)[number];

const RETRYABLE: readonly ErrorCode[] = ['UNAVAILABLE', 'TIMEOUT', 'MAPS_PENDING', 'NO_CAPACITY'];

/** Every error that Shoal throws. The message names the worker, key or file concerned. */
export class ShoalError extends Error {
  override readonly name: string = 'ShoalError';
  readonly code: ErrorCode;
  /** The same call, or task, may succeed later with nothing changed by the caller. */
  readonly retryable: boolean;

  constructor(code: ErrorCode, message: string, options?: ErrorOptions) {
    super(message, options);
    this.code = code;
    this.retryable = RETRYABLE.includes(code);
  }

  toJSON(): Record<string, unknown> {
    return { name: this.name, code: this.code, message: this.message, retryable: this.retryable };
  }
}

/** The master has recorded the loss, so a rerun of each of `maps` can win. */
export class DataLostError extends ShoalError {
  override readonly name: string = 'DataLostError';
  readonly shuffleId: string;
  readonly maps: number[];

  constructor(shuffleId: string, maps: number[]) {
    super('DATA_LOST', `shuffle ${shuffleId} has lost the output of ${listMaps(maps)}: run those maps again`);
    this.shuffleId = shuffleId;
    this.maps = maps;
  }

  override toJSON(): Record<string, unknown> {
    return { ...super.toJSON(), shuffleId: this.shuffleId, maps: this.maps };
  }
}

export function listMaps(maps: readonly number[]): string {
  const shown = maps.slice(0, 20).join(', ');
  if (maps.length === 1) return `map ${shown}`;
  return maps.length > 20 ? `maps ${shown} and ${maps.length - 20} more` : `maps ${shown}`;
}

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}

/** Whether an error is one of Shoal's, or of the system, with one of these codes. */
export function hasCode(error: unknown, ...codes: string[]): boolean {
  return error instanceof Error && 'code' in error && codes.includes(String(error.code));
}

export function toShoalError(error: unknown): ShoalError {
  return error instanceof ShoalError ? error : new ShoalError('INTERNAL', messageOf(error), { cause: error });
}

/** An error as it crosses the wire. */
export function toFailure(error: unknown): { code: string; message: string; retryable: boolean } {
  const { code, message, retryable } = toShoalError(error);
  return { code, message, retryable };
}

export function fromFailure(failure: { code: string; message: string }): ShoalError {
  return new ShoalError(ERROR_CODES.find((code) => code === failure.code) ?? 'INTERNAL', failure.message);
}
