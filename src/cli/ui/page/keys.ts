const MOVES: Readonly<Record<string, number>> = { j: 1, k: -1, ArrowDown: 1, ArrowUp: -1 };

/** `/` goes to the search box, and `j` and `k` move through the rows, as the arrows do once a row has the focus. */
export function onKey(event: KeyboardEvent): void {
  const target = event.target as HTMLElement;
  if (event.ctrlKey || event.metaKey || event.altKey) return;
  const leavesSearch = event.key === 'ArrowDown' && target.matches('[type=search]');
  if (target.matches('input, textarea') && !leavesSearch) return;

  const rows = [...document.querySelectorAll<HTMLElement>('[data-row]')];
  const index = rows.indexOf(target);
  const move = event.key.startsWith('Arrow') && index < 0 && !leavesSearch ? undefined : MOVES[event.key];
  let next: HTMLElement | null | undefined;
  if (event.key === '/') next = document.querySelector<HTMLElement>('[type=search]');
  else if (move) next = index < 0 ? rows.find(isInView) : rows[index + move];
  if (!next) return;
  event.preventDefault();
  next.focus();
}

function isInView(row: HTMLElement): boolean {
  return row.getBoundingClientRect().top >= Math.max(0, row.closest('.scroller')?.getBoundingClientRect().top ?? 0);
}
