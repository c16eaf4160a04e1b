#!/usr/bin/env bash
# weft built in other ways than by its presets. The builds are kept, so a later run compiles only what has changed.
# shellcheck source=tests/package/support.sh
source "$(dirname "$0")/support.sh"

export CMAKE_BUILD_PARALLEL_LEVEL=${CMAKE_BUILD_PARALLEL_LEVEL:-$(nproc)}

# It fetches the last commit, and so sees no change that is not committed.
test_FetchContentGivesTheLibraryAndNothingElse() {
  local commit built=$kept/fetched absent
  commit=$(git -C "$source_dir" rev-parse HEAD) || skip "the source tree is no git checkout"
  examples=$source_dir/examples
  PATH=$build_dir/bin:$PATH
  mkdir -p "$kept"
  (cd "$kept" && copy_project consumer)
  # Only the commands and the tests need these.
  for absent in CLI11 SQLite3 GTest benchmark Python3; do set -- "$@" "-DCMAKE_DISABLE_FIND_PACKAGE_$absent=ON"; done
  cmake -S "$kept/consumer" -B "$built" -G Ninja -DCMAKE_EXPORT_COMPILE_COMMANDS=ON --no-warn-unused-cli "$@" \
    -DWEFT_URL="file://$source_dir" -DWEFT_COMMIT="$commit"

  expect '^CMAKE_BUILD_TYPE:STRING=$' cat "$built/CMakeCache.txt"
  grep '"command".*/tour\.cpp' "$built/compile_commands.json" >line
  expect '/include ' cat line
  expect_none "weft's flags on the application" "$(grep -oE ' -[WfOD]\S*' line || true)"
  cmake --build "$built"
  expect_none "parts that nothing asked for" \
    "$(find "$built/_deps/weft-build" \( -name 'libweft-*' -o -name weftd -o -name '*_test' \) -type f)"
  cmake --install "$built" --prefix installed
  [[ ! -e installed ]] || fail "the application's installation has weft's files"

  expect_main_job "$built/tour"
}

# Debian's libraries then go to a folder such as lib/x86_64-linux-gnu.
test_APackageForUsrWithoutTestsFindsItsParts() {
  need dpkg-shlibdeps dpkg-dev
  local built=$kept/usr
  # With the flags and the locale of the preset's build, so that ccache has the objects.
  cmake -S "$source_dir" -B "$built" -G Ninja -DCMAKE_INSTALL_PREFIX=/usr -DWEFT_BUILD_TESTS=OFF -DWEFT_WERROR=ON
  with_callers_locale cmake --build "$built"
  deb_dir=$PWD/deb
  make_deb "$built"
  unpack
  expect . find "$prefix/lib" -mindepth 2 -name libweft.so

  copy_project consumer
  cmake -S consumer -B built -G Ninja -DCMAKE_PREFIX_PATH="$prefix"
  cmake --build built
  expect_main_job built/tour
  compile_with weft "$CC" -o column "$examples/column.c"
  expect '^0 of 1024 cells are wrong' ./column
  weft-oshcc -o gups "$examples/shmem_gups.c"
  expect_gups ./gups
  expect_weft_run
  expect 'heap small churn, weft_malloc' weft-bench compare --quick --only 'heap small churn'
}

# Debian 12 and conda-forge have no such headers, so they must be given.
test_TheSourcesCompileWithTheHeadersOfLibfabric2() {
  local headers=${LIBFABRIC2_INCLUDE-}
  [[ $headers ]] || skip "LIBFABRIC2_INCLUDE does not name a folder with the rdma/fabric.h of libfabric 2"
  expect '^#define FI_MAJOR_VERSION 2' cat "$headers/rdma/fabric.h"
  # The objects that depend on libfabric's headers, by the build's own record.
  ninja -C "$build_dir" -t deps | awk '/^[^ ]/ { object = $1 } /rdma\/fabric\.h$/ { print object }' | tr -d : >objects
  expect 'weft-fi.*/provider.cpp.o' cat objects
  xargs ninja -C "$build_dir" -t commands -s <objects |
    sed -E "s|^(\S*ccache )?(\S+)|\2 -isystem $headers|; s| -MD -MT .* -c | -fsyntax-only |" |
    xargs -d '\n' -n 1 -P "$CMAKE_BUILD_PARALLEL_LEVEL" sh -c
}

run_test
