#!/usr/bin/env bash
# loopwright/postgres against a real server, which the tests start themselves.
source .ci/lib.sh

apt_install postgresql pgbouncer
on_node24 npm run test:integration

# The store needs no pg-boss, and so runs on the oldest Node too.
npx vitest run --root integration/postgres store.test.ts
