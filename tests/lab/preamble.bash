# shellcheck shell=bash
# What the lab's scripts that run a service share. They source it, and go on in a temporary folder.
set -euo pipefail
export WEFT_TIMEOUT=60s
cd "$(mktemp -d)"
trap 'echo "${0##*/}: line $LINENO failed" >&2; dmesg | tail -n 20 >&2' ERR

eventually() {
  local deadline=$((SECONDS + 60))
  until "$@"; do
    ((SECONDS < deadline)) || return 1
    sleep 0.1
  done
}

start_service() {
  weftd --dir state >service.out &
  eventually grep -q ready service.out
  WEFT_SERVICE=$(cut -d ' ' -f 2 service.out) WEFT_CA=$PWD/state/ca.pem WEFT_TOKEN=$(<state/admin.token)
  export WEFT_SERVICE WEFT_CA WEFT_TOKEN
}
