/** A date as `2026-03-20`, if its spelling can mean only one day. */
export function dayOf(text: string): string | undefined {
  const [year, month, day] = text.length < 64 ? dateParts(text) : [];
  const date = new Date(`${month} ${day} ${year} UTC`);
  return day && date.getUTCDate() === Number(day) ? date.toISOString().slice(0, 10) : undefined;
}

/** The year, month and day of a spelling that can mean only one day. */
function dateParts(text: string): (string | undefined)[] {
  const yearFirst = /^(\d{4})[-/.年](\d\d?)[-/.月](\d\d?)(?!\d)/.exec(text);
  if (yearFirst) return yearFirst.slice(1);
  const [, a = '', b = '', year] = /^(\d\d?|[a-z]+)[-/., ]+(\d\d?|[a-z]+)[-/., ]+(\d{4})$/i.exec(text) ?? [];
  const isDay = (day: string, month: string): boolean => Number(day) > 12 || day === month || /^\D/.test(month);
  return isDay(a, b) ? [year, b, a] : isDay(b, a) ? [year, a, b] : [];
}
