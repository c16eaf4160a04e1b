"""Usage: generate.py VERSION FOLDER PROGRAM...

Writes each program's manual page and completion into man1/, bash/ and zsh/ of FOLDER.
"""
import sys
from pathlib import Path

import bash_completion
import help_text
import manual_page
import zsh_completion


def write(file: Path, text: str) -> None:
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text(text, encoding="utf-8")


def main(version: str, folder: str, *programs: str) -> None:
    commands = [help_text.read(program) for program in programs]
    for command in commands:
        others = sorted(other.name for other in commands if other is not command)
        write(Path(folder, "man1", command.name + ".1"), manual_page.render(command, version, others))
        # A wrapper that lists no options takes another program's, which the shell's default suits better.
        if command.options:
            write(Path(folder, "bash", command.name), bash_completion.render(command))
            write(Path(folder, "zsh", "_" + command.name), zsh_completion.render(command))


if __name__ == "__main__":
    main(*sys.argv[1:])
