import { deepFreeze, type Json, toJson } from '../support/json.js';
import type { Awaitable } from '../support/scope.js';

export interface Answer {
  readonly name: string;
  readonly step: number;
  readonly value: Json;
}

/** What conditions have found out with `once`, by name, and after how many steps. */
export class Answers {
  readonly #known = new Map<string, { readonly step: number; readonly value: Json }>();
  readonly #asking = new Map<string, Promise<Json>>();

  get isAsking(): boolean {
    return this.#asking.size > 0;
  }

  set(name: string, step: number, value: Json): void {
    this.#known.set(name, { step, value });
  }

  list(): Answer[] {
    return [...this.#known].map(([name, known]) => ({ name, ...known }));
  }

  restore(answers: readonly Answer[]): this {
    for (const { name, step, value } of answers) this.set(name, step, deepFreeze(value));
    return this;
  }

  /** This step's answer under `name`. If there is none yet, it asks, and has `record` store the answer and `set` it. */
  once<Value extends Json>(
    name: string,
    step: number,
    ask: (previous: Value | undefined) => Awaitable<Value>,
    record: (value: Json) => Awaitable<unknown>,
  ): Promise<Value> {
    const known = this.#known.get(name);
    if (known?.step === step) return Promise.resolve(known.value as Value);
    const key = `${step} ${name}`;
    const find = async (): Promise<Json> => {
      const value = toJson(await ask(known?.value as Value | undefined));
      await record(value);
      return value;
    };
    const asking = this.#asking.get(key) ?? find().finally(() => this.#asking.delete(key));
    this.#asking.set(key, asking);
    return asking as Promise<Value>;
  }
}
