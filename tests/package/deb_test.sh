#!/usr/bin/env bash
# What the Debian package holds and declares.
# shellcheck source=tests/package/support.sh
source "$(dirname "$0")/support.sh"

test_CPackBuildsIt() {
  make_deb "$build_dir"
  find_deb
  expect '^weft$' dpkg-deb --field "$deb" Package
}

test_HoldsEveryPartAndNoPathOfTheBuild() {
  unpack
  local name
  for name in libweft.so{,.0} libweft-{malloc,fi,shmem}.so libweft-shmem.so.0 weft.hpp shmem.h weft-bench-worker \
    {weft,weftd,weft-bench,weft-oshcc}{,.1.gz} _weft weftd{,-agent}.service weft.toml install.md copyright; do
    expect . find -L "$prefix" -type f -name "$name"
  done
  expect_none "files that name the checkout or the build" \
    "$(grep -rlIF -e "$source_dir" -e "$build_dir" "$prefix" || true)"
  expect_none "search paths that are empty or name the build" \
    "$(find "$prefix" -type f -exec readelf --dynamic {} + 2>/dev/null |
      grep -E "R(UN)?PATH.*(\[:|::|:\]|$build_dir)" || true)"
}

test_DeclaresWhatIsLinkedAndWhatIsLoadedOnNeed() {
  find_deb
  expect 'libhwloc15 \(>= ' dpkg-deb --field "$deb" Depends
  local declared package packages
  declared=$(dpkg-deb --field "$deb" Depends Recommends)
  # Each loader names its package, for the error that it gives without it.
  packages=$(cd "$source_dir" &&
    grep -rhoP 'SharedLibrary(\(| \w+\()[^,]+, "\K[^"]+' adapters allocator base control runtime tools transports)
  expect libisal2 echo "$packages"
  for package in ${packages// and / }; do
    expect " $package(t64)?(,| |$)" echo "$declared"
  done
}

test_LintianFindsNoFault() {
  need lintian
  find_deb
  lintian --allow-root --fail-on error,warning "$deb"
}

test_TheSampleConfigurationHoldsWithEveryLineInUse() {
  unpack
  expect weft.toml weft explain --config "$examples/weft.toml"
  sed -E 's/^#([a-z[])/\1/' "$examples/weft.toml" >all.toml
  expect '^size = ' cat all.toml
  WEFT_SERVICE='' expect all.toml weft explain --config all.toml
}

test_SystemdAcceptsTheUnits() {
  need systemd-analyze systemd
  unpack
  local unit
  for unit in weftd weftd-agent; do
    # As docs/install.md says for a prefix that systemd does not search.
    sed "s|^ExecStart=|&$prefix/bin/|" "$prefix/lib/systemd/system/$unit.service" >"$unit.service"
    # It only warns of a key that it does not know.
    expect_none "systemd objects" "$(systemd-analyze verify --man=no "./$unit.service" 2>&1 | grep -F weft || true)"
    systemd-analyze security --offline=true --threshold=30 "./$unit.service" >rating || fail "$(cat rating)"
  done
}

# start_unit NAME VARIABLE=VALUE...: runs its command as an ordinary user, and sets `ready` to its first line.
start_unit() {
  mkfifo "$1.out"
  "${unprivileged[@]}" env "${@:2}" \
    sh -c "exec $(sed -n 's/^ExecStart=//p' "$prefix/lib/systemd/system/$1.service")" >"$1.out" &
  read -r _ ready <"$1.out" || fail "$1 did not start"
}

test_TheUnitsCommandsServeAPool() {
  unpack
  prepare_ordinary_user
  local ready state=$PWD/home/state
  start_unit weftd "STATE_DIRECTORY=$state" "WEFTD_OPTIONS=--listen 127.0.0.1:0"
  WEFT_TOKEN=$(cat "$state/admin.token")
  export WEFT_SERVICE=$ready WEFT_CA=$state/ca.pem WEFT_TOKEN
  start_unit weftd-agent "WEFTD_OPTIONS=--memory 8M --pool served"
  expect '^served .* 8 MiB' weft pools
}

run_test
