# shellcheck shell=bash
# Builds with Clang's sanitizers, for scripts/sanitize and scripts/fuzz.
# shellcheck source=scripts/support/build.sh
source "$(dirname "${BASH_SOURCE[0]}")/build.sh"

# build_sanitized address|thread TARGET: sets $folder.
build_sanitized() {
  local flags="-O1 -gline-tables-only -fno-omit-frame-pointer -fno-sanitize-recover=all"
  case $1 in
    address) flags+=" -fsanitize=address,undefined,fuzzer-no-link -D_GLIBCXX_ASSERTIONS" ;;
    thread) flags+=" -fsanitize=thread" ;;
    *) fail "choose address or thread, not '$1'" ;;
  esac
  install_missing "${test_packages[@]}" clang-19 libclang-rt-19-dev llvm-19
  folder=$build-$1
  say "Building in $folder"
  CC=clang-19 CXX=clang++-19 configure "$root" "$folder" -DCMAKE_BUILD_TYPE=None -DCUELBO_CUDA=OFF \
    -DCUELBO_MPI=OFF -DCMAKE_CXX_FLAGS="$flags"
  compile "$folder" --target "$2"
  export PATH=/usr/lib/llvm-19/bin:$PATH UBSAN_OPTIONS=print_stacktrace=1
}
