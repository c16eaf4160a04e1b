"""Reads a program's commands and options from its --help, as CLI11 lays that out."""
from __future__ import annotations

import re
import subprocess
import sys
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

# Where CLI11 starts an entry's help.
HELP_COLUMN = 30


@dataclass
class Entry:
    """An option, a positional argument or a subcommand."""
    heading: str
    names: list[str]
    help: str
    value: str = ""  # such as SIZE, or [NAME] if it may be left out; empty for a flag
    choices: list[str] = field(default_factory=list)
    default: str = ""
    required: bool = False
    repeats: bool = False
    needs: list[str] = field(default_factory=list)
    excludes: list[str] = field(default_factory=list)

    @property
    def completes(self) -> str:
        """What the shell can offer for its value: choices, file, directory or nothing."""
        kind = self.value if self.names[0].startswith("-") else self.names[0].upper()
        if self.choices:
            return "choices"
        return "file" if "FILE" in kind else "directory" if "DIR" in kind else "nothing"


@dataclass
class Command:
    words: list[str]  # such as weft, accounts, add
    summary: str = ""
    usage: str = ""
    positionals: list[Entry] = field(default_factory=list)
    options: list[Entry] = field(default_factory=list)
    subcommands: list[Command] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)  # paragraphs
    examples: list[str] = field(default_factory=list)

    @property
    def name(self) -> str:
        return " ".join(self.words)

    @property
    def runs_command(self) -> bool:
        return "-- COMMAND" in self.summary

    def walk(self) -> Iterator[Command]:
        yield self
        for subcommand in self.subcommands:
            yield from subcommand.walk()


def parse_entry(heading: str, lines: list[str]) -> Entry:
    """An entry that is too wide has its help on the next line."""
    first = lines[0]
    has_help = first[HELP_COLUMN - 1:HELP_COLUMN] == " " and (len(lines) == 1 or "  " in first[2:HELP_COLUMN])
    if len(lines) == 1 and re.match(r"-|Needs:|Excludes:|REQUIRED", first[HELP_COLUMN:]):
        has_help = False
    left, right = (first[:HELP_COLUMN], first[HELP_COLUMN:]) if has_help else (first, "")
    names, _, rest = left.strip().partition(" ")
    entry = Entry(heading, [re.sub(r"\{.*\}", "", name) for name in names.split(",")],
                  " ".join(part.strip() for part in [right, *lines[1:]]).strip())

    rest, _, excludes = rest.partition("Excludes:")
    rest, _, needs = rest.partition("Needs:")
    entry.needs, entry.excludes = needs.split(), excludes.split()
    entry.required, entry.repeats = "REQUIRED" in rest, "..." in rest
    rest = rest.replace("REQUIRED", "").replace("...", "").strip()
    entry.value = re.split(r"[\s:=]", rest)[0]
    if choices := re.search(r"\{([^}]*)\}", rest):
        entry.choices = [choice.partition("->")[0] for choice in choices[1].split(",")]
    if default := re.search(r"=(\S+)$", rest):
        entry.default = default[1]
    return entry


def parse_entries(heading: str, lines: list[str]) -> list[Entry]:
    groups: list[list[str]] = []
    for line in lines:
        if line.startswith(" " * HELP_COLUMN) and groups:
            groups[-1].append(line)
        else:
            groups.append([line])
    return [parse_entry(heading, group) for group in groups]


def read(program: str, *path: str) -> Command:
    """The command with all its subcommands. Exits if the help is not what it expects."""
    command = Command([Path(program).name, *path])
    answer = subprocess.run([program, *path, "--help"], stdout=subprocess.PIPE, encoding="utf-8", timeout=300)
    usage = re.search(r"^Usage: +\S+(.*)$", answer.stdout, re.MULTILINE)
    if answer.returncode != 0 or not usage:
        sys.exit(f"`{command.name} --help` failed or has no line `Usage:`; mend it, or {__file__}")
    command.usage = command.words[0] + usage[1]
    command.summary = " ".join(answer.stdout[:usage.start()].split())

    for block in re.split(r"\n\s*\n|\n(?=Examples?:)", answer.stdout[usage.end():].strip()):
        title, *lines = block.strip("\n").split("\n")
        if example := re.match(r"Examples?: *(.*)", title):
            command.examples += [line.strip() for line in [example[1], *lines] if line.strip()]
        elif title.endswith(":") and lines and all(line.startswith("  ") for line in lines):
            for entry in parse_entries(title[:-1], lines):
                if entry.names[0].startswith("-"):
                    command.options.append(entry)
                elif entry.heading == "Positionals":
                    command.positionals.append(entry)
                elif "SUBCOMMAND" in command.usage:
                    command.subcommands.append(read_subcommand(program, [*path, entry.names[0]]))
                else:
                    command.notes.append(f"{entry.names[0]}: {entry.help}")
        else:
            command.notes.append(" ".join(block.split()))
    if not command.summary:
        sys.exit(f"`{command.name} --help` does not say what it does; put a sentence before `Usage:`")
    return command


def read_subcommand(program: str, path: list[str]) -> Command:
    command = read(program, *path)
    # CLI11 answers an unknown word with the help of the command before it.
    if not command.usage.startswith(command.name):
        sys.exit(f"`{command.name}` is listed like a command but is none; mend the help, or {__file__}")
    return command
