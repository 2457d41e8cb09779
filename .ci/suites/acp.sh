#!/usr/bin/env bash
# Drives the real opencode and Gemini CLI with the built command, against a mock model. Only loopback is reachable.
source .ci/lib.sh

apt_install iproute2
cd integration/acp
on_node24 npm ci --ignore-scripts --no-audit --no-fund
on_node24 unshare --map-root-user --net sh -c 'ip link set lo up && exec node --test --test-reporter=spec agents.test.mjs'
