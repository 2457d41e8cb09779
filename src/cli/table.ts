import type { Style, Terminal } from './terminal.js';

export interface Column<Row> {
  readonly title: string;
  /** Harmless text on one line. */
  text(row: Row): string;
  style?(row: Row): Style | undefined;
}

/** A longer cell pushes the rest of its own line aside, and no other line. Cells are never cut, as ids get copied. */
const MAX_WIDTH = 40;

/** Prints aligned columns, and leaves out those that are empty in every row. */
export async function printTable<Row>(
  terminal: Terminal,
  columns: readonly Column<Row>[],
  rows: readonly Row[],
): Promise<void> {
  const shown = columns
    .map((column) => ({ ...column, cells: rows.map(column.text) }))
    .filter(({ cells }) => cells.some(Boolean))
    .map((column) => ({
      ...column,
      width: column.cells.reduce(
        (most, { length }) => Math.max(most, Math.min(length, MAX_WIDTH)),
        column.title.length,
      ),
    }));
  const print = (cellOf: (column: (typeof shown)[number]) => readonly [string, Style | undefined]): void => {
    const cells = shown.map((column) => {
      const [text, style] = cellOf(column);
      return terminal.paint(style, text) + ' '.repeat(Math.max(0, column.width - text.length));
    });
    terminal.print(cells.join('  ').trimEnd());
  };
  print(({ title }) => [title, 'dim']);
  for (const [index, row] of rows.entries()) {
    print(({ cells, style }) => [cells[index] || '-', style?.(row)]);
    await terminal.drained();
  }
}
