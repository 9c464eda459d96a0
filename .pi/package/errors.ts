// Failures, and how they are put to the user.

/** A failure whose message is meant for the user. The codes are those of core/errors.py. */
export class LoreError extends Error {
  readonly code: string;

  constructor(code: string, message: string) {
    super(message);
    this.code = code;
  }
}

export function hasCode(error: unknown, code: string): boolean {
  return error instanceof LoreError && error.code === code;
}

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}
