#!/usr/bin/env bash
# The SQLite store on both drivers, then kill -9 on every durable store: in a whole night's work, and in one run.
# Usage: crash.sh [NIGHT_KILLS] [RUN_KILLS], 60 and 30 by default.
source .ci/lib.sh

# better-sqlite3 is compiled from source.
apt_install g++ make python3
cd integration/crash
npm_config_build_from_source=true on_node24 npm ci
on_node24 node --test sqlite.test.mjs released.test.mjs
on_node24 node kills.mjs night "${1:-60}"
on_node24 node kills.mjs run "${2:-30}"
