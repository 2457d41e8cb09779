#!/usr/bin/env bash
# Keeps the benchmark working: runs each of our own scenarios once, small and untimed, and checks the harness's types
# and the pricing of prompts.
source .ci/lib.sh

on_node24 npm run bench -- --smoke
on_node24 node bench/huge-journal.ts 0.1
npx tsc --project bench
npx tsc --project bench/bill
npx tsx --test bench/bill/pricing.test.ts
