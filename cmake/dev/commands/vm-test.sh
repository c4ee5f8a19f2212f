# shellcheck shell=bash
# Test the package under systemd and cgroup v2, in QEMU; --core is the quick part
if [[ $* != "" && $* != --core ]]; then
  echo "Usage: ./dev vm-test [--core]" >&2
  exit 64
fi

build_package
need_nats_server
machine=build/vm/test
rm -rf "$machine"
mkdir -p "$machine/src"
options=(--install build/cordon_*.deb --copy "$machine/src:/src")

if [[ $* == --core ]]; then
  cp -r --parents tests/vm docs build/tests/nats "$machine/src"
  say "The package under systemd"
  tests/vm/machine.sh "${options[@]}" "$machine" tests/vm/suite.sh core nats
else
  build tests
  # The end-to-end tests find their files as in a checkout.
  git ls-files -z --cached --others --exclude-standard | xargs -0 cp --parents -t "$machine/src"
  tar --create --exclude CMakeFiles --exclude '*.a' build/{bin,include,lib,libexec,share,tests} |
    tar --extract --directory "$machine/src"
  for package in $(test_packages) g++; do options+=(--package "$package"); done
  say "The package under systemd, and the end-to-end tests"
  tests/vm/machine.sh "${options[@]}" --cpus 2 --timeout 2h "$machine" tests/vm/suite.sh \
    core nats recovery end_to_end before_reboot

  say "After a reboot"
  DESTDIR=$machine/prefix cmake --install build --prefix "/opt/my cordon" >/dev/null
  tests/vm/machine.sh --copy "$machine/prefix/opt:/opt" "$machine" tests/vm/suite.sh after_reboot
fi
rm "$machine"/{disk,input,output}
