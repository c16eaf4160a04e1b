"""One manual page for a program and all its subcommands."""
import itertools
import re
from collections.abc import Iterator

from help_text import Command, Entry

ESCAPES = str.maketrans({"\\": r"\e", "-": r"\-", "'": r"\(aq", "`": r"\(ga", "~": r"\(ti", "^": r"\(ha"})


def literal(words: str) -> str:
    return r"\&" + words.translate(ESCAPES)


def bold(words: str) -> str:
    return rf"\fB{literal(words)}\fR"


def prose(words: str) -> str:
    """With what is in backquotes in bold."""
    parts = re.split(r"`([^`]*)`", words)
    return "".join(bold(part) if index % 2 else literal(part) for index, part in enumerate(parts) if part)


def sentence(words: str) -> str:
    return prose(words if words.endswith(".") else words + ".")


def describe(entry: Entry) -> Iterator[str]:
    head = ", ".join(map(bold, entry.names))
    if entry.value and entry.names[0].startswith("-"):
        head += rf" \fI{literal(entry.value)}\fR"
    yield from (".TP", head + (" ..." if entry.repeats else ""))
    if entry.help:
        yield sentence(entry.help)
    if entry.required:
        yield "Required."
    for label, words in (("One of", entry.choices), ("The default is", entry.default.split()),
                         ("Needs", entry.needs), ("Excludes", entry.excludes)):
        if words:
            yield f"{label} {', '.join(map(bold, words))}."


def examples(command: Command) -> list[str]:
    return [".EX", *map(literal, command.examples), ".EE"] if command.examples else []


def notes(command: Command) -> Iterator[str]:
    for note in command.notes:
        yield from (".PP", prose(note))


def section(command: Command) -> Iterator[str]:
    yield from (".SS " + literal(command.usage), sentence(command.summary), *notes(command))
    for entry in command.positionals + command.options:
        if "--help" not in entry.names:
            yield from describe(entry)
    if command.examples:
        yield from (".PP", "Example:", ".RS", *examples(command), ".RE")


def lines(program: Command, version: str, others: list[str]) -> Iterator[str]:
    yield f'.TH {program.name.upper()} 1 "" "weft {version}" "weft manual"'
    yield from (".nr HY 0", ".nh", ".ad l")
    yield from (".SH NAME", rf"{program.name} \- " + program.summary.rstrip(".").translate(ESCAPES))
    yield from (".SH SYNOPSIS", bold(program.name) + literal(program.usage[len(program.name):]))
    yield from (".SH DESCRIPTION", sentence(program.summary), *notes(program))
    if program.subcommands:
        yield from (".PP", f"Every command takes {bold('--help')}.")
    if program.options:
        yield ".SH OPTIONS"
    for heading, entries in itertools.groupby(program.options + program.positionals, lambda entry: entry.heading):
        if heading != "Options":
            yield ".SS " + literal(heading)
        for entry in entries:
            yield from describe(entry)
    if program.subcommands:
        yield ".SH COMMANDS"
    for command in list(program.walk())[1:]:
        yield from section(command)
    if program.examples:
        yield from (".SH EXAMPLES", *examples(program))
    yield from (".SH SEE ALSO", ", ".join(bold(other) + "(1)" for other in others), ".PP")
    yield r"The whole manual starts at \fIshare/doc/weft/README.md\fR under weft's prefix."


def render(program: Command, version: str, others: list[str]) -> str:
    return "".join(line + "\n" for line in lines(program, version, others) if line)
