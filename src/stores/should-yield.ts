const JOURNALS_BETWEEN_YIELDS = 100;

/** Whether a loop over journals, which never waits for I/O, should let other work run after the one at `index`. */
export function shouldYield(index: number): boolean {
  return index % JOURNALS_BETWEEN_YIELDS === JOURNALS_BETWEEN_YIELDS - 1;
}
