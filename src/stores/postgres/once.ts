/** Shares one call of `work` among all callers. After a failure, the next caller tries again. */
export function once<Value>(work: () => Promise<Value>): () => Promise<Value> {
  let shared: Promise<Value> | undefined;
  return () => {
    shared ??= work().catch((error: unknown) => {
      shared = undefined;
      throw error;
    });
    return shared;
  };
}
