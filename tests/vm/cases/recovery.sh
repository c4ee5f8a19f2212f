# shellcheck shell=bash
# Follows core.sh.

test_a_supervisor_that_hangs_is_replaced_and_the_unit_does_not_restart() {
  local run pid
  start_long_job
  run=$(unit_run) pid=$(supervisor_pid)
  # Its parent would hear of a SIGSTOP, but hears nothing of this.
  mkdir /sys/fs/cgroup/system.slice/cordon.service/frozen
  echo "$pid" >/sys/fs/cgroup/system.slice/cordon.service/frozen/cgroup.procs
  echo 1 >/sys/fs/cgroup/system.slice/cordon.service/frozen/cgroup.freeze
  eventually logged "the supervisor is being replaced.*did not answer" PRIORITY=3
  rmdir /sys/fs/cgroup/system.slice/cordon.service/frozen
  long_job_ends_after_one_start
  expect "$run" "$(unit_run)"
}

test_a_slow_reload_does_not_set_off_the_watchdog() {
  local run
  start_long_job
  run=$(unit_run)
  # The reload waits until something writes to the pipe.
  mv /etc/cordon/cordon.toml /tmp/cordon.toml
  mkfifo /etc/cordon/cordon.toml
  kill -HUP "$(property MainPID)"
  eventually property_is ActiveState reloading
  for _ in 1 2; do eventually property_is_not WatchdogTimestampMonotonic "$(property WatchdogTimestampMonotonic)"; done
  timeout 60 cp /tmp/cordon.toml /etc/cordon/cordon.toml
  mv /tmp/cordon.toml /etc/cordon/cordon.toml
  eventually logged "reloaded the configuration"
  long_job_ends_after_one_start
  expect "$run" "$(unit_run)"
}

test_the_watchdog_replaces_a_main_process_that_hangs() {
  local id pid
  id=$(submit_gated)
  eventually has_printed "$id" waiting
  eventually property_is_not WatchdogTimestampMonotonic "$(property WatchdogTimestampMonotonic)"
  pid=$(property MainPID)
  kill -STOP "$pid"
  eventually logged "Watchdog timeout"
  eventually test ! -e "/proc/$pid"
  eventually property_is ActiveState active
  open_gate
  cordon wait "$id"
  expect 2 "$(field "$id" .attempts)"
}

test_a_killed_main_process_takes_its_jobs_along_and_comes_back() {
  local id pid
  id=$(submit_gated --at-most-once)
  eventually has_printed "$id" waiting
  pid=$(property MainPID)
  kill -KILL "$pid"
  eventually property_is_not MainPID "$pid"
  eventually property_is ActiveState active
  expect interrupted "$(field "$id" .reason)"
  exits_with 1 pgrep --full /srv/gate/open
}

test_a_client_gets_an_error_from_a_service_that_cannot_start() {
  configure 'workers = "many"'
  exits_with 1 restart
  exits_with 69 cordon status
  property_is ActiveState failed
  configure
  restart
  cordon run -- true
}

test_every_setting_in_the_example_configuration_is_valid() {
  sed -E 's/^#([[a-z])/\1/' /usr/share/doc/cordon/examples/cordon.toml >/tmp/example.toml
  grep -x 'workers = 4' /tmp/example.toml
  mkdir -p /opt/tools
  cordond --config /tmp/example.toml --check-config
}

test_doctor_finds_no_fault() { cordon doctor; }

test_the_example_timer_runs_each_job_once_a_day() {
  mkdir -p /srv/reports
  echo 1,2 | tee /srv/reports/{north,"south east"}.csv
  cp /usr/share/doc/cordon/examples/cordon-nightly.* /etc/systemd/system
  # The night that it missed.
  mkdir -p /var/lib/systemd/timers
  touch --date '2 days ago' /var/lib/systemd/timers/stamp-cordon-nightly.timer
  systemctl start cordon-nightly.timer
  eventually logged "Finished .*Compress the reports"
  expect 1,2 "$(zcat "/var/lib/cordon-nightly/$(date +%F)/south east.csv.gz")"

  systemctl start cordon-nightly.service
  expect "1 1" "$(cordon list --tenant backup --all --json | jq .attempts | xargs)"
}

test_a_supervisor_that_cannot_start_loses_nothing_and_the_journal_says_why() {
  local run queued
  configure 'workers = 1'
  restart
  start_long_job
  run=$(unit_run) queued=$(cordon submit -- echo kept)
  chmod 0 /var/lib/cordon/cordon.db
  exits_with 69 cordon restart --timeout 10s
  eventually logged "cannot use /var/lib/cordon/cordon.db" PRIORITY=3 _SYSTEMD_UNIT=cordon.service
  [[ $(property StatusText) == "replacing the supervisor: it could not start"* ]]

  # The job ends while there is no supervisor.
  open_gate
  eventually exits_with 1 pgrep --full '^sh -c read token'
  chmod 600 /var/lib/cordon/cordon.db
  long_job_ends_after_one_start
  cordon wait "$queued"
  expect "$run" "$(unit_run)"
}

test_an_upgrade_that_the_service_refuses_warns_and_keeps_the_running_job() {
  local run pid
  start_long_job
  run=$(unit_run) pid=$(supervisor_pid)
  configure 'workers = "many"'
  next_package 2
  dpkg --install /tmp/next.deb 2>/tmp/warning
  grep "cordon.toml:1" /tmp/warning
  grep "the service is not running it" /tmp/warning
  eventually logged "not restarting: .*cordon.toml:1" PRIORITY=3
  expect "$pid" "$(supervisor_pid)"

  configure
  cordon restart
  long_job_ends_after_one_start
  eventually old_programs_are ""
  expect "$run" "$(unit_run)"
}

test_an_upgrade_to_a_broken_supervisor_warns_and_the_next_upgrade_mends_it() {
  local run
  start_long_job
  run=$(unit_run)
  next_package 3 cp /bin/false usr/libexec/cordon/cordon-supervisor
  dpkg --install /tmp/next.deb 2>/tmp/warning
  grep "the service is not running it" /tmp/warning
  logged "could not start: it exited with 1" PRIORITY=3

  next_package 4
  dpkg --install /tmp/next.deb
  long_job_ends_after_one_start
  eventually old_programs_are ""
  expect "$run" "$(unit_run)"
}

test_an_upgrade_obeys_a_ban_on_restarts_and_leaves_a_stopped_service_stopped() {
  local pid
  pid=$(supervisor_pid)
  next_package 5
  printf '#!/bin/sh\nexit 101\n' | install /dev/stdin /usr/sbin/policy-rc.d
  dpkg --install /tmp/next.deb
  rm /usr/sbin/policy-rc.d
  expect "$pid" "$(supervisor_pid)"

  systemctl stop cordon.service
  dpkg --install /tmp/next.deb
  property_is ActiveState inactive
  restart
}
