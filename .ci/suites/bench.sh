#!/usr/bin/env bash
# Keeps the benchmark working: runs each of our own scenarios once, small and untimed, and checks the harness's types.
source .ci/lib.sh

on_node24 npm run bench -- --smoke
npx tsc --project bench
