#!/usr/bin/env bash
# Starts the masters and then the workers of conf/hosts, over ssh.
exec "$(dirname -- "${BASH_SOURCE[0]}")/rss-daemon.sh" start all "$@"
