#!/usr/bin/env bash
# Runs a master or a worker in the background. Written for bash 3.2, which macOS ships.

usage="usage: rss-daemon.sh [--config DIR] start|stop|status master|worker [INSTANCE] [ARGUMENT]...
       rss-daemon.sh [--config DIR] start|stop|status|restart all [--timeout DURATION]
Further arguments of start go to \"shoal master\" or \"shoal worker\"."

# Both are above the daemon's own deadlines, rss.register.worker.timeout and rss.flush.timeout, by default.
start_seconds=600
stop_seconds=600

fail() {
  echo "rss-daemon.sh: $1" >&2
  exit "${2:-1}"
}

load_environment() {
  export RSS_HOME="${RSS_HOME:-$root}"
  local file="${RSS_CONF_DIR:-$RSS_HOME/conf}/rss-env.sh"
  [ -f "$file" ] || return 0
  set -a
  # shellcheck source=/dev/null
  . "$file"
  set +a
}

# Prints the real path of a folder, which it makes if need be.
writable_folder() {
  if ! { mkdir -p -- "$2" 2>/dev/null && [ -w "$2" ]; }; then fail "cannot write to $1, $2"; fi
  (cd -P -- "$2" && pwd)
}

command_line() {
  if [ -d /proc/self ]; then tr '\0' ' ' <"/proc/$1/cmdline"; else ps -ww -o args= -p "$1"; fi
} 2>/dev/null

# Pids are reused, so a pid is ours only while its command line names our own ready file.
is_ours() {
  case "$(command_line "$1")" in
    *" --ready-file $ready_file"*) return 0 ;;
    *) return 1 ;;
  esac
}

running_pid() {
  local pid
  pid=$(cat -- "$pid_file" 2>/dev/null)
  case $pid in '' | *[!0-9]*) return 1 ;; esac
  is_ours "$pid" && echo "$pid"
}

# Two starts at once would each take the other's pid file for their own.
lock_start() {
  local holder
  holder=$(readlink "$lock")
  if [ -n "$holder" ] && ! kill -0 "$holder" 2>/dev/null; then rm -f -- "$lock"; fi
  ln -s -- "$$" "$lock" 2>/dev/null || fail "$label is being started by another process, which holds $lock"
  trap 'rm -f -- "$lock"' EXIT
}

heap_mebibytes() {
  local size pattern='^([1-9][0-9]*) ?([mMgG])([iI]?[bB])?$'
  size=${!1:-1g}
  [[ $size =~ $pattern ]] || fail "$1 is \"$size\": expected a size such as 512m or 2g"
  case ${BASH_REMATCH[2]} in
    g | G) echo $((BASH_REMATCH[1] * 1024)) ;;
    *) echo "${BASH_REMATCH[1]}" ;;
  esac
}

# SHOAL_NODE_DIR is where the host that runs start-all.sh has it.
need_node() {
  command -v node >/dev/null || PATH="$PATH${SHOAL_NODE_DIR:+:$SHOAL_NODE_DIR}"
  command -v node >/dev/null || fail "node is not on the PATH: add its folder in conf/rss-env.sh"
}

start() {
  local pid heap log_dir node_options
  need_node
  lock_start
  if pid=$(running_pid); then fail "$label is already running (pid $pid): stop it first"; fi
  heap=$(heap_mebibytes "${prefix}_MEMORY") || exit
  local options_variable="${prefix}_NODE_OPTS"
  read -r -a node_options <<<"${!options_variable}"
  local launch=(node "--max-old-space-size=$heap" "${node_options[@]}" "$root/bin/shoal" "$role" --ready-file "$ready_file")
  rm -f -- "$ready_file"

  if [ -n "${RSS_NO_DAEMONIZE:-}" ]; then
    echo $$ >"$pid_file"
    rm -f -- "$lock"
    exec "${launch[@]}" "$@"
  fi

  log_dir=$(writable_folder RSS_LOG_DIR "${RSS_LOG_DIR:-$RSS_HOME/logs}") || exit
  local log="$log_dir/$name"
  # What a crash printed is worth keeping past the restart that follows it.
  if [ -s "$log.out" ]; then mv -f -- "$log.out" "$log.out.1"; fi
  # Job control gives it a process group of its own, which the terminal's signals do not reach.
  set -m
  "${launch[@]}" --log-file "$log.log" "$@" </dev/null >"$log.out" 2>&1 &
  pid=$!
  set +m
  echo "$pid" >"$pid_file"
  await_ready "$pid" "$log"
}

await_ready() {
  local pid=$1 log=$2 told='' address http notice
  SECONDS=0
  until [ -s "$ready_file" ]; do
    if ! kill -0 "$pid" 2>/dev/null; then
      rm -f -- "$pid_file"
      tail -n 20 -- "$log.out" >&2
      fail "$label did not start; its logs are $log.*"
    fi
    if [ "$SECONDS" -ge 5 ] && [ -z "$told" ]; then
      told=yes
      local last
      last=$(last_log_line "$log")
      echo "Waiting for $label.${last:+ Its last log line: $last}" >&2
    fi
    [ "$SECONDS" -lt "$start_seconds" ] || fail "$label (pid $pid) is running, but not ready: $(last_log_line "$log")"
    sleep 0.1
  done
  cat -- "$log.out" >&2
  read -r address http notice <"$ready_file"
  echo "Started $label (pid $pid) at $address, with metrics at $http/metrics and logs in $log.*"
  if [ -n "$notice" ]; then echo "The $label is $notice"; fi
}

last_log_line() {
  local file newest=/dev/null
  for file in "$1".*.log; do
    if [ "$newest" = /dev/null ] || [ "$file" -nt "$newest" ]; then newest=$file; fi
  done
  # An older file holds only what an earlier run logged.
  if ! [ "$pid_file" -nt "$newest" ]; then tail -n 1 -- "$newest" 2>/dev/null; fi
}

stop() {
  local pid
  if pid=$(running_pid); then
    kill -TERM "$pid" || fail "cannot signal $label (pid $pid)"
    # A frozen process would never see the request.
    kill -CONT "$pid" 2>/dev/null
    SECONDS=0
    while is_ours "$pid"; do
      [ "$SECONDS" -lt "$stop_seconds" ] || fail "$label (pid $pid) is still running after ${stop_seconds}s"
      sleep 0.1
    done
    echo "Stopped $label (pid $pid)"
  else
    echo "$label is not running"
  fi
  rm -f -- "$pid_file" "$ready_file"
}

status() {
  local pid
  if pid=$(running_pid); then
    echo "$label is running (pid $pid)"
  else
    echo "$label is not running"
    exit 3
  fi
}

root=$(cd -P -- "$(dirname -- "${BASH_SOURCE[0]}")/.." && pwd)
for argument in "$@"; do
  case $argument in -h | --help) echo "$usage" && exit 0 ;; esac
done
if [ "${1:-}" = --config ]; then
  [ -d "${2:-}" ] || fail "--config needs a folder, and \"${2:-}\" is none" 2
  export RSS_CONF_DIR=$2
  shift 2
fi
load_environment

action=${1:-}
role=${2:-}
case $role in
  master) prefix=RSS_MASTER instance=1 ;;
  worker) prefix=RSS_WORKER instance=${WORKER_INSTANCE:-1} ;;
  all)
    need_node
    exec node "$root/bin/shoal" hosts "$action" "${@:3}"
    ;;
  *) fail "$usage" 2 ;;
esac
shift 2
if [[ ${1:-} =~ ^[0-9]+$ ]]; then
  instance=$1
  shift
fi
[[ $instance =~ ^[1-9][0-9]*$ ]] || fail "the instance is \"$instance\": expected a whole number from 1" 2
if [ "$role" = worker ]; then export WORKER_INSTANCE=$instance; fi

name="shoal-$role-$instance"
label=$role
if [ "$instance" != 1 ]; then label="$role $instance"; fi
pid_dir=$(writable_folder RSS_PID_DIR "${RSS_PID_DIR:-$RSS_HOME/pids}") || exit
pid_file="$pid_dir/$name.pid"
ready_file="$pid_dir/$name.ready"
lock="$pid_dir/$name.lock"

case $action in
  start) start "$@" ;;
  stop) stop ;;
  status) status ;;
  *) fail "$usage" 2 ;;
esac
