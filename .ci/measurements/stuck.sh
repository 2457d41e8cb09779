#!/usr/bin/env bash
# Replays recorded agent runs through stuck(), and fails if a figure is worse than the one in the manual.
# Usage: stuck.sh FOLDER. The runs are not in the repository; docs/reference/benchmarks.md names their sources.
source .ci/lib.sh

data="${1:?Give the folder of recorded runs, which holds modern-dev.jsonl.gz and dev.jsonl.gz}"
need_data "docs/reference/benchmarks.md names the sources of the runs." "$data"/{modern-dev,dev}.jsonl.gz

npx tsx bench/stuck/score.ts "$data/modern-dev.jsonl.gz" --check docs/stuck.md
npx tsx bench/stuck/score.ts "$data/dev.jsonl.gz" --cross-validate --check docs/reference/benchmarks.md
