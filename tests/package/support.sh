#!/usr/bin/env bash
# What the scripts here share. Each sources this, defines its tests and ends with `run_test`.
# Usage: SCRIPT BUILD-FOLDER TEST
set -euo pipefail
shopt -s inherit_errexit

source_dir=$(realpath "$(dirname "${BASH_SOURCE[0]}")/../..")
build_dir=$(realpath "$1")
test_name=$2
# What is kept from one test, or one run, to the next.
kept=$build_dir/tests/package/kept
deb_dir=$kept/deb

callers_locale=(${LC_ALL+"LC_ALL=$LC_ALL"})
with_callers_locale() { env -u LC_ALL "${callers_locale[@]}" "$@"; }

# As in tests/support/environment.hpp.
unset "${!WEFT_@}" "${!FI_@}" LD_LIBRARY_PATH CMAKE_PREFIX_PATH DESTDIR
export WEFT_CONFIG=/dev/null FI_TCP_IFACE=lo LC_ALL=C.UTF-8

fail() {
  printf '%s\n' "$@" >&2
  exit 1
}

# In GoogleTest's words, which `./dev test --all` reads.
skip() {
  printf '%s: Skipped\n%s\n[  SKIPPED ] %s (0 ms)\n' "$0" "$1" "$test_name"
  exit 77
}

need() {
  command -v "$1" >/dev/null || skip "$1 is missing; install ${2:-$1}"
}

# expect PATTERN COMMAND...: it succeeds, and a line of its output matches.
expect() {
  local output
  output=$("${@:2}") || fail "$output" "failed with status $?: ${*:2}"
  grep -qE -- "$1" <<<"$output" || fail "$output" "no line matches '$1' in that output of: ${*:2}"
}

# expect_none WHAT TEXT
expect_none() {
  [[ ! $2 ]] || fail "$1:" "$2"
}

# make_deb BUILD-FOLDER
make_deb() {
  need dpkg-shlibdeps dpkg-dev
  rm -rf "$deb_dir"
  cpack --config "$1/CPackConfig.cmake" -B "$deb_dir"
}

# Sets `deb` to what that has made.
find_deb() {
  need dpkg-shlibdeps dpkg-dev
  deb=$(echo "$deb_dir"/weft_*.deb)
}

# Unpacks that package, moves it and puts its commands in PATH. Sets `prefix` and `examples`.
unpack() {
  find_deb
  dpkg-deb --extract "$deb" unpacked
  prefix=$PWD/moved
  mv unpacked/usr "$prefix"
  examples=$prefix/share/doc/weft/examples
  PATH=$prefix/bin:$PATH
}

pkg_config() {
  PKG_CONFIG_LIBDIR=$(dirname "$(find "$prefix" -name weft.pc)") pkg-config "$@"
}

# compile_with PACKAGE COMPILER ARGUMENT...
compile_with() {
  local flags
  read -ra flags < <(pkg_config --cflags --libs "$1")
  "${@:2}" "${flags[@]}" "-Wl,-rpath,$(pkg_config --variable=libdir "$1")"
}

# copy_project NAME: one of the projects here, with the examples as its sources.
copy_project() {
  cp -R "$source_dir/tests/package/$1" .
  cp "$examples"/*.c "$examples"/*.cpp "$1"
}

# The tour leases, puts, gets, and uses a layout and a chain.
expect_main_job() {
  expect 'every byte is right.*mapped' weft up --memory 256M -- "$1"
  FI_PROVIDER=tcp WEFT_TRANSPORT=fabric expect 'every byte is right.*tcp' weft up --memory 256M -- "$1"
}

expect_gups() {
  expect ', 0 words wrong' "$1" 12
}

expect_weft_run() {
  expect "$prefix/.*libweft-malloc.so" weft run --tier capacity -- cat /proc/self/maps
  expect 'provider: weft' weft run --mpi -- fi_info --provider weft
}

# Sets `unprivileged`, to the words that run a command as an ordinary user whose home is here.
prepare_ordinary_user() {
  mkdir -m 1777 home
  unprivileged=(env "HOME=$PWD/home" "TMPDIR=$PWD/home")
  ((EUID == 0)) || return 0
  unprivileged+=(setpriv --reuid=65534 --regid=65534 --clear-groups)
  "${unprivileged[@]}" true || skip "root cannot become another user here"
}

clean_up() {
  local job
  for job in $(jobs -p); do kill "$job"; done
  wait
  rm -rf "$scratch"
}

run_test() {
  umask 022
  scratch=$(mktemp -d)
  trap clean_up EXIT
  chmod 755 "$scratch"
  cd -P "$scratch"
  "test_$test_name"
}
