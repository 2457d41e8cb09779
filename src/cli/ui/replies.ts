/** A request that is answered with this status, and with a code for the page to branch on. */
export class Refusal extends Error {
  readonly status: number;
  readonly code: string;

  constructor(status: number, code: string, message: string) {
    super(message);
    this.status = status;
    this.code = code;
  }
}

/** A reply that is not JSON. */
export class Bytes {
  readonly type: string;
  readonly data: Buffer;

  constructor(type: string, data: Buffer) {
    this.type = type;
    this.data = data;
  }
}
