#!/usr/bin/env bash
# Runs a script as root in an emulated Debian with systemd and cgroup v2, of the host's release and with no network.
set -euo pipefail
here=$(dirname "$(realpath "${BASH_SOURCE[0]}")")
# shellcheck source=cmake/dev/common.sh
source "$here/../../cmake/dev/common.sh"

usage() {
  cat >&2 <<'END'
Usage: machine.sh [OPTION...] FOLDER SCRIPT [ARGUMENT...]

Boots the machine in FOLDER, a new one if FOLDER has no disk yet, runs SCRIPT, and shuts down.
It prints what the script prints, and exits as the script did, or with 125 if the script did not end.

  --install DEB      Install the package first
  --offer DEB        Put the package in /run/offered, and give a new machine what it depends on
  --package NAME     Give a new machine this Debian package too
  --copy PATH:PLACE  Copy a file or a folder to that absolute path first
  --cpus N           Default 1
  --timeout TIME     Cut the power after this long; default 15m

What the script leaves in /results comes back in FOLDER/results. FOLDER/console has the boot messages.
To cut the power: kill -KILL "$(cat FOLDER/pid)". Images are kept in $CORDON_VM_IMAGES, by default build/vm/images.
END
  exit 64
}

debian_sources() {
  # shellcheck disable=SC2016 # apt's own placeholders
  apt-get indextargets --format 'deb $(REPO_URI) $(RELEASE) $(COMPONENT)' \
    'Origin: Debian' 'Identifier: Packages' 'Component: main' | sort -u
}

# make_image FOLDER PACKAGE...
make_image() {
  local image=$1 draft=$1.draft reason="to install Debian in a folder"
  shift
  say "Making a Debian image"
  [[ -n $(debian_sources) ]] || apt_get update
  as_root "$reason" rm -rf --one-file-system "$draft"
  mkdir "$draft"
  debian_sources | as_root "$reason" mmdebstrap --variant=apt --include="$(IFS=, && echo "$*")" \
    --aptopt='Acquire::Retries "3"' --dpkgopt=force-unsafe-io \
    --essential-hook="$here/guest/prepare.sh" \
    --customize-hook="download /vmlinuz '$draft/kernel'" --customize-hook="download /initrd.img '$draft/initrd'" \
    "$release" "$draft/root" - >"$draft/log" 2>&1 || { tail -n 30 "$draft/log" >&2 && return 1; }
  truncate --size 16G "$draft/disk"
  as_root "$reason" mkfs.ext4 -q -E assume_storage_prezeroed=1 -d "$draft/root" "$draft/disk"
  as_root "$reason" rm -rf --one-file-system "$draft/root"
  printf '%s\n' "$@" >"$draft/packages"
  mv "$draft" "$image"
}

# find_image PREFIX: any image will do that has all the packages.
find_image() {
  local image
  for image in "$1"-*[0-9]; do
    if [[ -d $image ]] && ! printf '%s\n' "${packages[@]}" | grep -qvxFf "$image/packages"; then
      echo "$image"
      return
    fi
  done
  return 1
}

make_machine() {
  local images=${CORDON_VM_IMAGES:-$here/../../build/vm/images} prefix
  mkdir -p "$images"
  prefix=$(realpath "$images")/$release-$(cat "$here"/guest/* | sha256sum | cut -c1-8)
  (
    flock 9
    find_image "$prefix" >/dev/null || make_image "$prefix-$EPOCHSECONDS" "${packages[@]}"
  ) 9>"$images/lock"
  cp --sparse=always "$(find_image "$prefix")"/{kernel,initrd,disk} "$folder"
}

# The guest unpacks this archive over its root folder.
pack_input() {
  local copy
  printf '%q ' /run/script/script "$@" >"$folder/command"
  rm -f "$folder/input"
  for copy in "${copies[@]}" "$folder/command:/run/script/command"; do
    tar --append --file "$folder/input" --owner=0 --group=0 --mode=a+rX --directory "$(realpath "$(dirname "${copy%:*}")")" \
      --transform "s|^[^/]*|.${copy##*:}|S" "$(basename "${copy%:*}")"
  done
}

boot() {
  # no_timer_check: on a busy host the kernel would conclude that its timer is broken.
  rm -rf "$folder"/{output,results}
  truncate --size 1G "$folder/output"
  timeout --foreground "$timeout" qemu-system-x86_64 -accel tcg -smp "$cpus" -m 4G -nodefaults -nic none -display none \
    -no-reboot -pidfile "$folder/pid" -kernel "$folder/kernel" -initrd "$folder/initrd" \
    -append 'root=/dev/vda rw console=ttyS0 quiet panic=-1 fsck.mode=skip cryptomgr.notests no_timer_check' \
    -drive "file=$folder/disk,format=raw,if=virtio" -drive "file=$folder/input,format=raw,if=virtio,readonly=on" \
    -drive "file=$folder/output,format=raw,if=virtio" -device virtio-rng -serial "file:$folder/console" \
    -device virtio-serial -chardev file,id=script,path=/dev/stdout -device virtserialport,chardev=script,name=script \
    </dev/null | cat
}

release=$(sed -n 's/^VERSION_CODENAME=//p' /etc/os-release)
packages=(systemd-sysv udev dbus linux-image-cloud-amd64 zstd jq)
copies=() cpus=1 timeout=15m
need qemu-system-x86 mmdebstrap e2fsprogs systemd
while [[ ${1:-} == --* ]]; do
  (($# >= 2)) || usage
  case $1 in
    --install | --offer)
      [[ $1 == --install ]] && place=/run/script || place=/run/offered
      copies+=("$2:$place/$(basename "$2")")
      read -ra depends < <(dpkg-deb --field "$2" Depends | sed -E 's/\([^)]*\)|\|[^,]*|,/ /g')
      packages+=("${depends[@]}")
      ;;
    --package) packages+=("$2") ;;
    --copy) copies+=("$2") ;;
    --cpus) cpus=$2 ;;
    --timeout) timeout=$2 ;;
    *) usage ;;
  esac
  shift 2
done
(($# >= 2)) || usage
folder=$1
copies+=("$2:/run/script/script")
shift 2

mkdir -p "$folder"
[[ -f $folder/disk ]] || make_machine
pack_input "$@"
if ! boot || ! tar --extract --file "$folder/output" --directory "$folder" --no-same-owner results; then
  echo "The machine stopped before its script ended; see $folder/console" >&2
  exit 125
fi
exit "$(<"$folder/results/status")"
