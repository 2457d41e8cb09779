// What the processes of a night and its audit agree on.
export const SESSIONS = ['kept-1', 'kept-2', 'fresh-1', 'fresh-2'];
/** The driver's `maxCost`. Each model call costs $1, and a run that a person begins has the whole budget again. */
export const BUDGET_USD = 12;
/** Once this file is in the night's folder, the poster only answers what waits, so that the sessions run out. */
export const CLOSING_FILE = 'closing';
/** How a person's message begins. The model takes it as leave to repeat a call, as the loop does. */
export const FROM_PERSON = 'A person writes';

export const pick = (items) => items[Math.floor(Math.random() * items.length)];
