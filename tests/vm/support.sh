# shellcheck shell=bash
# What the tests in the machine share.

# expect WANTED ACTUAL
expect() {
  [[ $2 == "$1" ]] && return
  echo "line ${BASH_LINENO[0]}: expected [$1], got [$2]" >&2
  return 1
}

# exits_with STATUS COMMAND...
exits_with() {
  local status=0
  "${@:2}" || status=$?
  expect "$1" "$status"
}

# eventually COMMAND...; the limit bounds a failing test, and times nothing.
eventually() {
  local give_up=$((SECONDS + 300))
  until "$@" &>/dev/null; do
    ((SECONDS < give_up)) || { "$@" && break; } || return
    sleep 0.3
  done
}

# as USER COMMAND...
as() { setpriv --reuid "$1" --regid "$1" --init-groups "${@:2}"; }

# no_process_matches PATTERN, in its command line. The machine lacks procps, as the package does not depend on it.
no_process_matches() { expect "" "$(cat /proc/[0-9]*/cmdline 2>/dev/null | tr '\0' ' ' | grep --only-matching -- "$1")"; }

# property NAME, of cordon.service
property() { systemctl show --value --property "$1" cordon.service; }
property_is() { expect "$2" "$(property "$1")"; }
property_is_not() { [[ $(property "$1") != "$2" ]]; }

# field ID FILTER, of a job's record
field() { cordon show --json "$1" | jq --raw-output "$2"; }
has_printed() { [[ $(cordon logs "$1") == *"$2"* ]]; }
# count_is STATE NUMBER
count_is() { expect "$2" "$(cordon status --json | jq ".$1")"; }

# logged PATTERN [JOURNALCTL OPTION...], since the test began
# shellcheck disable=SC2154 # suite.sh sets $since
logged() { journalctl --since "@$since" --output cat "${@:2}" | grep -- "$1"; }

# configure [LINE...] writes the configuration, with a mount for submit_gated.
configure() {
  mkdir -p /srv/gate
  printf '%s\n' "$@" '[mounts.gate]' 'path = "/srv/gate"' >/etc/cordon/cordon.toml
}

# A test that is quick on a fast machine must not run into the limit on starts.
restart() {
  systemctl reset-failed 'cordon.*'
  systemctl restart cordon.service
}

# submit_gated [OPTION...] prints the id of a job that runs until open_gate.
submit_gated() {
  rm -f /srv/gate/open
  cordon submit --mount gate "$@" -- sh -c 'echo waiting; until [ -e /srv/gate/open ]; do sleep 0.3; done'
}
open_gate() { touch /srv/gate/open; }

# ends_as REASON [OPTION...] -- COMMAND...
ends_as() {
  local id
  id=$(cordon submit "${@:2}")
  exits_with 1 cordon wait "$id"
  expect "$1" "$(field "$id" '[.reason, .syscall // empty] | join(" ")')"
}

sha256_plugin_works() { expect "$(printf text | sha256sum | cut -c-64)" "$(printf text | "$@" run --plugin sha256)"; }

# systemd_setting [LINE...] replaces a drop-in for cordon.service.
systemd_setting() {
  mkdir -p /run/systemd/system/cordon.service.d
  printf '%s\n' '[Service]' "$@" >/run/systemd/system/cordon.service.d/test.conf
  systemctl daemon-reload
}
