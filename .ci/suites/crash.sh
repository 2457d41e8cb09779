#!/usr/bin/env bash
# The SQLite store on both drivers, then kill -9 on every durable store. Usage: crash.sh [KILLS], 60 by default.
source .ci/lib.sh

# better-sqlite3 is compiled from source.
apt_install g++ make python3
cd integration/crash
npm_config_build_from_source=true on_node24 npm ci
on_node24 node --test sqlite.test.mjs
on_node24 node kills.mjs "${1:-60}"
