import { describe } from 'vitest';
import { testGuardIn } from './every-host.ts';
import { hosts } from './hosts.ts';

describe.each(Object.entries(hosts))('%s', testGuardIn);
