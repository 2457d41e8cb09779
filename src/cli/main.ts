#!/usr/bin/env node
import type { CommandTable } from './command.js';
import { dispatch } from './dispatch.js';

/** Only the command that was asked for is loaded. */
const COMMANDS: CommandTable = {
  run: ['Keep a coding agent working through a task file', () => import('./commands/run.js')],
  ls: ['List the sessions, and what needs a person', () => import('./commands/ls.js')],
  show: ['Show what one session did, step by step', () => import('./commands/show.js')],
  tail: ['Follow a session as it works', () => import('./commands/tail.js')],
  approve: ['Let a call run', () => import('./commands/approve.js')],
  deny: ['Refuse a call', () => import('./commands/deny.js')],
  resolve: ['Give the result of a call that waits, or is unknown', () => import('./commands/resolve.js')],
  send: ['Send a message to a session', () => import('./commands/send.js')],
  stop: ["End a session's run", () => import('./commands/stop.js')],
  rm: ['Remove sessions', () => import('./commands/rm.js')],
  prune: ['Remove the sessions that ended long ago', () => import('./commands/prune.js')],
  ui: ['Open a page that shows all this, on this machine', () => import('./commands/ui.js')],
};

process.exitCode = await dispatch(COMMANDS, process.argv.slice(2));
