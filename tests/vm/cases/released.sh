# shellcheck shell=bash
# Version 0.1.0 is installed, and the new package is in /run/offered.

finished_jobs() { cordon list --all-tenants --state succeeded --json | jq --compact-output '[.id, .tenant, .key, .attempts]'; }

test_version_0_1_0_stores_jobs_keys_and_a_named_batch() {
  useradd --groups cordon member
  configure 'workers = 1' 'shutdown_timeout = "1s"'
  systemctl enable --now cordon.socket
  expect 0.1.0 "$(cordon status --json | jq --raw-output .version)"
  cd "$(mktemp -d)" || return
  seq 100000 >input
  cordon run --key files --input input --output copy -- sh -c 'cp input copy; echo copied'
  as member cordon run --key theirs -- cat /proc/sys/kernel/random/uuid >/tmp/theirs.out
  cordon batch --name named --array 1-3 --keep-order -- echo {}
  sha256_plugin_works cordon

  eventually has_printed "$(submit_gated --key running)" waiting
  cordon submit --key queued --input input -- wc -l input
  finished_jobs >/tmp/finished
  expect 6 "$(wc -l </tmp/finished)"
}

test_the_upgrade_restarts_the_unit_and_keeps_all_that_was_stored() {
  local pid socket
  pid=$(property MainPID) socket=$(stat --format '%i %z' /run/cordon/cordon.sock)
  dpkg --force-confold --install /run/offered/cordon_*.deb
  property_is ActiveState active
  property_is_not MainPID "$pid"
  old_programs_are ""
  expect "$(dpkg-query --show --showformat '${Version}' cordon)" "$(cordon status --json | jq --raw-output .version)"
  expect "$socket" "$(stat --format '%i %z' /run/cordon/cordon.sock)"
  expect "$(</tmp/finished)" "$(finished_jobs)"

  open_gate
  eventually count_is succeeded 8
  expect 2 "$(cordon show --json --key running | jq .attempts)"
  expect "100000 input" "$(cordon logs --key queued)"

  # The same commands again find their jobs, and add none.
  cd "$(mktemp -d)" || return
  seq 100000 >input
  expect copied "$(cordon run --key files --input input --output copy -- sh -c 'cp input copy; echo copied')"
  cmp input copy
  expect "$(</tmp/theirs.out)" "$(as member cordon run --key theirs -- cat /proc/sys/kernel/random/uuid)"
  expect "$(seq 3)" "$(cordon batch --name named --array 1-3 --keep-order -- echo {})"
  count_is succeeded 8

  sha256_plugin_works cordon
  cordon doctor
}

test_from_then_on_a_restart_keeps_running_jobs() {
  start_long_job
  cordon restart
  long_job_ends_after_one_start
}
