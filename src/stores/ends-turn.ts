const JOURNALS_A_TURN = 100;

/** Whether a loop over journals, which never waits for I/O, should let other work run after the one at `index`. */
export function endsTurn(index: number): boolean {
  return index % JOURNALS_A_TURN === JOURNALS_A_TURN - 1;
}
