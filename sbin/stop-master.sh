#!/usr/bin/env bash
# Stops the master that start-master.sh started, and waits for its exit.
exec "$(dirname -- "${BASH_SOURCE[0]}")/rss-daemon.sh" stop master "$@"
