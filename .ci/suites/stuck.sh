#!/usr/bin/env bash
# Keeps the scorer of stuck() working, on made-up runs. The real figures come from .ci/measurements/stuck.sh.
source .ci/lib.sh

npx tsc --project bench/stuck
npx tsx --test bench/stuck/score.test.ts
