"""Completion for bash: a table of the commands, and one function that follows the typed words through it."""
import shlex

from help_text import Command, Entry

TEMPLATE = r"""# bash completion for @NAME@, made from its --help.

# Sets the caller's variables for one command. A value is `file`, `directory`, `nothing` or `choices` and those.
_@FUNCTION@_describe() {
  subcommands='' positionals=() runs_command=false
  case $1 in
@TABLE@
  esac
}

_@FUNCTION@() {
  local typed=${COMP_WORDS[COMP_CWORD]} path='' index word value='' position=0
  local subcommands flags='' positionals runs_command
  local -A values=()
  _@FUNCTION@_describe ''
  for ((index = 1; index < COMP_CWORD; index++)); do
    word=${COMP_WORDS[index]}
    # bash splits --option=value, and a value at each colon.
    if [[ $word == [=:] ]]; then
      value=${value:-nothing}
    elif [[ $word == -- ]] && $runs_command; then
      if declare -F _command_offset >/dev/null; then
        _command_offset $((index + 1))
      elif ((index + 1 == COMP_CWORD)); then
        mapfile -t COMPREPLY < <(compgen -c -- "$typed")
      else
        compopt -o default
      fi
      return
    elif [[ $word == -* ]]; then
      value=${values[$word]-}
    elif [[ $value ]]; then
      value=''
    elif [[ " $subcommands " == *" $word "* ]]; then
      path+=${path:+ }$word
      _@FUNCTION@_describe "$path"
    else
      position=$((position + 1))
    fi
  done

  [[ $typed != = ]] || typed=''
  if [[ $typed == -* ]]; then
    value="choices $flags ${!values[*]}"
  elif [[ ! $value ]]; then
    value=${positionals[position]:-choices $subcommands}
  fi
  COMPREPLY=()
  case $value in
    file) compopt -o default ;;
    directory) compopt -o dirnames ;;
    choices*) mapfile -t COMPREPLY < <(compgen -W "${value#choices}" -- "$typed") ;;
  esac
}

complete -F _@FUNCTION@ @NAME@
"""


def value_of(entry: Entry) -> str:
    return shlex.quote(" ".join([entry.completes, *entry.choices]))


def row(command: Command) -> str:
    """Options add up along the path, since a command takes its parent's."""
    flags = [name for entry in command.options if not entry.value for name in entry.names]
    values = [f"[{name}]={value_of(entry)}" for entry in command.options if entry.value for name in entry.names]
    lines = [f"flags+={shlex.quote(' ' + ' '.join(flags))}"]
    if values:
        lines.append(f"values+=({' '.join(values)})")
    if command.subcommands:
        lines.append("subcommands=" + shlex.quote(" ".join(each.words[-1] for each in command.subcommands)))
    if command.positionals:
        lines.append(f"positionals=({' '.join(map(value_of, command.positionals))})")
    if command.runs_command:
        lines.append("runs_command=true")
    return f"    {shlex.quote(' '.join(command.words[1:]))})" + "".join("\n      " + line for line in lines) + " ;;"


def render(program: Command) -> str:
    return (TEMPLATE.replace("@NAME@", program.name).replace("@FUNCTION@", program.name.replace("-", "_"))
            .replace("@TABLE@", "\n".join(map(row, program.walk()))))
