/** A new function that calls `listener`. What that throws or rejects with reaches neither the caller nor the process. */
export function ignoringErrors<Value>(listener: (value: Value) => unknown): (value: Value) => void {
  return (value) => void (async () => listener(value))().catch(() => {});
}
