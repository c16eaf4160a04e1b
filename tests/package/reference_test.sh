#!/usr/bin/env bash
# The manual pages and the completion, against the commands' own help.
# shellcheck source=tests/package/support.sh
source "$(dirname "$0")/support.sh"

made=$build_dir/packaging/reference/made
PATH=$build_dir/bin:$PATH

# Each command of a program, such as `weft accounts add`, on a line.
commands_of() {
  echo "$*"
  local name
  for name in $("$@" --help | sed -nE '/^Usage:.*SUBCOMMAND/,/^Example/s/^  ([a-z][a-z-]*)( .*)?$/\1/p'); do
    commands_of "$@" "$name"
  done
}

options_of() {
  "$@" --help | sed -nE 's/^  (-[a-z],)?(--[a-z0-9-]+).*/\2/p'
}

# What bash offers for the last word. Where it would list files or folders itself, `default` or `dirnames`.
bash_offers() (
  # shellcheck disable=SC2317 # the completion calls it
  compopt() { echo "$2"; }
  # shellcheck source=/dev/null
  source "$made/bash/$1"
  COMP_WORDS=("$@") COMP_CWORD=$(($# - 1)) COMPREPLY=()
  "$(complete -p "$1" | cut -d ' ' -f 3)"
  printf '%s\n' "${COMPREPLY[@]}"
)

# What an interactive zsh offers for that line.
zsh_offers() {
  timeout 60 zsh -f "$source_dir/tests/package/offers.zsh" "$made/zsh" "$1"
}

test_EveryCommandAndOptionIsInItsPageAndCompleted() {
  need groff groff-base
  local program words option offered section
  expect '^weft accounts add$' commands_of weft
  for program in weft weftd weft-bench; do
    groff -man -Tascii -P-cbou -rLL=500n "$made/man1/$program.1" >page
    while read -ra words; do
      section=$(cat page)
      if ((${#words[@]} > 1)); then
        expect "^${words[-1]}$" bash_offers "${words[@]:0:${#words[@]}-1}" ''
        section=$(awk -v title="   ${words[*]} [" '/^ ? ? ?[^ ]/ { inside = index($0, title) == 1 } inside' page)
        [[ $section ]] || fail "$program.1 has no section on ${words[*]}"
      fi
      offered=$(bash_offers "${words[@]}" --)$'\n'
      for option in $(options_of "${words[@]}"); do
        [[ $offered == *"$option"$'\n'* ]] || fail "bash does not offer $option for ${words[*]}"
        [[ $option == --help || $section =~ $'\n'\ +(-.,\ )?${option}[,\ $'\n'] ]] ||
          fail "$program.1 lacks $option of ${words[*]}"
      done
    done < <(commands_of "$program")
  done
}

test_ThePagesAreWellFormedAndKeepEachOptionsMeaning() {
  need groff groff-base
  local page
  for page in "$made"/man1/*; do
    expect_none "groff objects to $page" "$(groff -man -Tutf8 -ww -z "$page" 2>&1)"
  done
  groff -man -Tascii -P-cbou -rLL=500n "$made"/man1/* | tr -s ' \n' ' ' >text
  expect ' --dir DIR Where the store, ca.pem and admin.token are kept. Excludes --join. ' cat text
  expect ' --far Keep large blocks .* page them in. Needs --local. Excludes --tier, --policy. ' cat text
  expect ' --role TEXT Administrator, .* The default is Operator. ' cat text
  expect " weft up -- sh -c 'weft acquire " cat text
  expect ' WEFT_CC=mpicc weft-oshcc ' cat text
}

test_BashCompletesValuesAndCommandsToRun() {
  expect '^dirnames$' bash_offers weft up --dir ''
  expect '^dirnames$' bash_offers weft up --dir =
  expect '^default$' bash_offers weft put table ''
  expect '^default$' bash_offers weft put --offset 4K table ''
  expect '^--memory$' bash_offers weft --service https : //head : 8443 up --mem
  expect '^mktemp$' bash_offers weft up -- mktem
  expect_none "offers for a size" "$(bash_offers weft up --memory '')"
  expect_none "offers for a region's name" "$(bash_offers weft put '')"
  expect_none "another command's options" "$(bash_offers weft pools --mem)"
}

test_ZshCompletesCommandsOptionsAndFiles() {
  need zsh
  touch manifest.json
  expect '^weft accounts $' zsh_offers 'weft acc'
  expect '^weft accounts add --tenant=$' zsh_offers 'weft accounts add --ten'
  expect '^weft apply manifest.json $' zsh_offers 'weft apply mani'
  expect '^weft up -- mktemp $' zsh_offers 'weft up -- mktem'
  expect '^weftd --far-nodes $' zsh_offers 'weftd --far'
  expect '^weft-bench compare $' zsh_offers 'weft-bench compa'
}

run_test
