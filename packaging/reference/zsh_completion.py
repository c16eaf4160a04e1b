"""Completion for zsh: a function for each command."""
import re
import shlex
from collections.abc import Iterator

from help_text import Command, Entry


def escaped(text: str) -> str:
    return re.sub(r"([][:\\])", r"\\\1", text)


def action_of(entry: Entry) -> str:
    name = entry.value if entry.names[0].startswith("-") else entry.names[0]
    # A message alone would keep zsh from offering options in a positional argument's place.
    message = f' _guard "^-*" {shlex.quote(escaped(name))}'
    return {"choices": f"({' '.join(entry.choices)})", "file": "_files", "directory": "_files -/",
            "nothing": message}[entry.completes]


def function_of(command: Command) -> str:
    return "_" + "__".join(command.words) + "_arguments"


def specifications(command: Command) -> Iterator[str]:
    for entry in command.options:
        excludes = f"({' '.join(entry.excludes)})" if entry.excludes else ""
        repeats = "*" if entry.repeats or "may be repeated" in entry.help else ""
        for name in entry.names:
            head, help = excludes + repeats + name, f"[{escaped(entry.help)}]"
            joint = "=" if name.startswith("--") else "+"
            colons = "::" if entry.value.startswith("[") else ":"
            value = f"{colons}{escaped(entry.value)}:{action_of(entry)}"
            yield head + joint + help + value if entry.value else head + help
    for entry in command.positionals:
        yield f"{'*' if entry.repeats else ''}:{escaped(entry.help or entry.names[0])}:{action_of(entry)}"
    if command.subcommands:
        yield from (":command:->command", "*:: :->arguments")
    if command.runs_command:
        yield "(-)--[Run the command that follows]:*::command:_normal"


def function(command: Command) -> str:
    lines = ["_arguments" + "".join(" \\\n    " + shlex.quote(each) for each in specifications(command))]
    if command.subcommands:
        listed = "".join("\n    " + shlex.quote(f"{each.words[-1]}:{each.summary}") for each in command.subcommands)
        lines = ["local context state state_descr line", "local -A opt_args", f"local -a subcommands=({listed})",
                 lines[0] + " && return", "case $state:$words[1] in",
                 "  command:*) _describe command subcommands ;;",
                 *(f"  arguments:{each.words[-1]}) {function_of(each)} ;;" for each in command.subcommands),
                 "esac"]
    return function_of(command) + "() {" + "".join("\n  " + line for line in lines) + "\n}\n\n"


def render(program: Command) -> str:
    return (f"#compdef {program.name}\n# Made from its --help.\n\n" + "".join(map(function, program.walk()))
            + function_of(program) + ' "$@"\n')
