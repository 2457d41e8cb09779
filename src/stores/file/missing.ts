/** Rethrows any error but "no such file or folder". */
export function unlessMissing(error: unknown): undefined {
  if ((error as NodeJS.ErrnoException).code !== 'ENOENT') throw error;
  return undefined;
}

/** The result of a call to the file system, or `undefined` if its file or folder is missing. */
export function ifPresent<Value>(call: () => Value): Value | undefined {
  try {
    return call();
  } catch (error) {
    return unlessMissing(error);
  }
}
