#!/usr/bin/env bash
# Replays recorded agent runs through stuck(), and fails if the figures fall below those in docs/stuck.md.
source .ci/lib.sh

npx tsc --project bench/stuck

data="${LOOPWRIGHT_TRAJECTORIES:-../shared/trajectories}"
if [ ! -d "$data" ]; then
  echo "NOT MEASURED: there are no recorded runs in $data. Set LOOPWRIGHT_TRAJECTORIES to their folder."
  exit 0
fi
npx tsx bench/stuck/score.ts "$data" --check docs/stuck.md
