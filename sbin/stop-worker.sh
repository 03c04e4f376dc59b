#!/usr/bin/env bash
# Stops the worker that start-worker.sh started, and waits for its exit.
exec "$(dirname -- "${BASH_SOURCE[0]}")/rss-daemon.sh" stop worker "$@"
