/** Claude Code writes "resets 10pm (Europe/Paris)". Codex writes "Try again at 3:05 PM", by this machine's clock. */
const RESET = /\b(?:resets?|try again)(?: at)? (1[0-2]|0?[1-9])(?::([0-5]\d))?\s?([ap])m\b(?: \(([\w/+-]+)\))?/i;

const DAY_MINUTES = 24 * 60;
/** A time that has only just passed is today's: the provider is late, or the clocks differ. */
const JUST_PASSED_MINUTES = 60;

/** The wait until the time of day at which a notice says that a limit resets, if it names one. */
export function untilTimeOfDayMs(notice: string): number | undefined {
  const [, hour, minute = 0, half, timeZone] = RESET.exec(notice) ?? [];
  if (!half) return undefined;
  const now = Date.now();
  const resetsAt = ((Number(hour) % 12) + (half.toLowerCase() === 'p' ? 12 : 0)) * 60 + Number(minute);
  const minutes = (resetsAt - minuteOfDay(now, timeZone) + DAY_MINUTES) % DAY_MINUTES;
  return minutes > 0 && minutes < DAY_MINUTES - JUST_PASSED_MINUTES ? minutes * 60_000 - (now % 60_000) : undefined;
}

/** `NaN` for a zone that is not known. */
function minuteOfDay(time: number, timeZone: string | undefined): number {
  try {
    const clock = new Intl.DateTimeFormat('en-GB', { timeZone, timeStyle: 'short', hourCycle: 'h23' });
    const [hour, minute] = clock.format(time).split(':');
    return Number(hour) * 60 + Number(minute);
  } catch {
    return Number.NaN;
  }
}
