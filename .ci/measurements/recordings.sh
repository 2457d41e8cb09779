#!/usr/bin/env bash
# Replays recorded provider traffic under a real loop, and fails if a request differs from the recorded one.
# Usage: recordings.sh FOLDER [SEED]. The recordings are not in the repository.
source .ci/lib.sh

data="${1:?Give the folder of recorded provider traffic}"
need_data "integration/providers/README.md gives the format and the sources." "$data"/*.json

on_node24 npm ci --ignore-scripts --prefix integration/providers
on_node24 npx tsx --tsconfig integration/providers/tsconfig.json integration/providers/replay/main.ts "$@"
