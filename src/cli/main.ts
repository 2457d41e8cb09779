#!/usr/bin/env node
import type { CommandTable } from './command.js';
import { dispatch } from './dispatch.js';

/** Only the command that was asked for is loaded. */
const COMMANDS: CommandTable = {
  ls: ['List the sessions, and what needs a person', () => import('./commands/ls.js')],
};

process.exitCode = await dispatch(COMMANDS, process.argv.slice(2));
