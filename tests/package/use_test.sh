#!/usr/bin/env bash
# Programs outside the checkout, on the Debian package unpacked and moved.
# shellcheck source=tests/package/support.sh
source "$(dirname "$0")/support.sh"

test_FindPackageBuildsProgramsThatDoTheMainJob() {
  unpack
  copy_project consumer
  cmake -S consumer -B built -G Ninja -DCMAKE_PREFIX_PATH="$prefix"
  cmake --build built --parallel 1 --target tour gups
  expect "libweft.so.0 => $prefix/" ldd built/tour
  expect_main_job built/tour
  expect_gups built/gups
}

test_FindPackageServesAProjectInC() {
  unpack
  copy_project c_consumer
  cmake -S c_consumer -B built -G Ninja -DCMAKE_PREFIX_PATH="$prefix"
  cmake --build built
  expect '^0 of 1024 cells are wrong' built/column
}

test_PkgConfigBuildsProgramsThatDoTheMainJob() {
  unpack
  expect "^weft $(pkg_config --modversion weft)$" weft --version
  compile_with weft "$CXX" -std=c++20 -o tour "$examples/tour.cpp"
  expect_main_job ./tour
  compile_with weft-shmem "$CC" -o gups "$examples/shmem_gups.c"
  expect_gups ./gups
}

test_TheWrapperFindsItsHeadersAndLibraryThroughALink() {
  unpack
  ln -s "$prefix/bin/weft-oshcc" oshcc
  ./oshcc -o gups "$examples/shmem_gups.c"
  expect "libweft-shmem.so.0 => $prefix/" ldd gups
  expect_gups ./gups
}

test_WeftRunFindsItsLibraries() {
  unpack
  expect_weft_run
}

test_AMissingPartIsNamed() {
  unpack
  rm "$prefix/bin/weftd"
  find "$prefix" -name libweft-malloc.so -delete
  expect "cannot run $prefix/bin/weftd.*install all of weft" sh -c '! weft up -- true 2>&1'
  expect "cannot read $prefix/.*libweft-malloc.so" sh -c '! weft run --tier capacity -- true 2>&1'
}

test_TheDemoRunsWithoutRoot() {
  unpack
  prepare_ordinary_user
  compile_with weft "$CXX" -std=c++20 -o demo "$examples/demo.cpp"
  expect 'ok  one submission copied 4 MiB' "${unprivileged[@]}" weft up --memory 256M --block 256M -- ./demo
}

test_TheWholeComparisonRunsWithoutRoot() {
  unpack
  prepare_ordinary_user
  "${unprivileged[@]}" weft-bench compare --quick | tee table
  expect 'tcp 8-byte get' cat table
  # These start helpers, and load weft's libraries.
  expect 'heap small churn, weft_malloc' cat table
  if [[ -x $build_dir/bin/weft-bench-oshmem ]] && (($(nproc) > 1)); then
    expect '^SHMEM barrier +weft ' cat table
  fi
}

run_test
