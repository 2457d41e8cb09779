import * as z from 'zod/mini';

/** The part of a `pg.Pool` that is used here. */
export interface PostgresPool {
  query(text: string, values?: unknown[]): Promise<{ readonly rows: unknown[] }>;
  on(event: 'error', listener: (error: Error) => void): unknown;
  listenerCount(event: 'error'): number;
  readonly options: object;
}

export const poolOption: z.ZodMiniType<PostgresPool> = z.custom<PostgresPool>((value) => {
  const pool = value as Partial<PostgresPool> | null | undefined;
  return typeof pool?.query === 'function' && typeof pool.on === 'function' && typeof pool.options === 'object';
}, 'expected a pg.Pool');
