"""The manual's links resolve, its blocks compile or load, and its programs run. ctest sets the environment.

A C++ block with no `main` is a fragment: the body of a function that has CONTEXT. A C block is a whole file.
"""
import os
import pathlib
import re
import subprocess
import tempfile
import unittest

from pages import DOCS, PAGES, README, ROOT, Page, blocks

# docs/api.md tells the reader of these.
HEADERS = """
#include <array>
#include <cstring>
#include <iostream>
#include <weft/weft.hpp>
using namespace weft::literals;
"""
CONTEXT = ", ".join(f"[[maybe_unused]] weft::{name.title()}& {name}" for name in ("runtime", "region", "queue"))

WARNINGS = ["-Wall", "-Wextra", "-Wpedantic", "-Wconversion", "-Wno-sign-conversion", "-Werror"]
CHECKED = {"c", "cpp", "toml", "json", "sh"}
ONLY_SHOWN = {"", "text", "console", "cmake", "ini"}


def is_program(block):
    return re.search(r"\bmain\(", block.text) is not None


def source_of(block):
    """The compiler then blames the page."""
    return f'#line {block.line} "{block.path}"\n{block.text}'


def compiler(language):
    start = [os.environ["CC"], "-xc", "-std=c11"] if language == "c" else [os.environ["CXX"], "-xc++", "-std=c++20"]
    return [*start, *WARNINGS, f"-I{ROOT}/include", f"-I{ROOT}/include/weft/shmem", "-"]


class Links(unittest.TestCase):
    def test_every_link_and_anchor_resolves(self):
        for page in PAGES:
            for number, target in page.links():
                with self.subTest(f"{page.path.name}:{number}: {target}"):
                    file, _, anchor = target.partition("#")
                    path = page.path.parent / file if file else page.path
                    self.assertTrue(path.exists(), "there is no such file")
                    if anchor:
                        self.assertIn(anchor, Page(path).anchors())

    def test_the_readme_lists_every_page_once(self):
        rows = (re.match(r"\| \[[^]]+\]\(docs/([^)#]+)\)", line) for _, line in README.prose)
        self.assertCountEqual([row[1] for row in rows if row], [page.path.name for page in DOCS])


class InFolder(unittest.TestCase):
    """Runs commands in a new folder, with the built programs in PATH and none of the user's settings."""

    def setUp(self):
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        self.folder = pathlib.Path(folder.name)
        self.environment = {name: value for name, value in os.environ.items() if not name.startswith(("WEFT_", "FI_"))}
        self.environment.update(PATH=f"{os.environ['PROGRAMS']}:{os.environ['PATH']}", WEFT_CONFIG="/dev/null",
                                WEFT_TIMEOUT="60s", FI_PROVIDER="tcp", FI_TCP_IFACE="lo")

    def attempt(self, command, stdin="", **variables):
        return subprocess.run(command, input=stdin, cwd=self.folder, env=self.environment | variables,
                              capture_output=True, encoding="utf-8", timeout=300)

    def succeed(self, command, stdin="", **variables):
        result = self.attempt(command, stdin, **variables)
        self.assertEqual(result.returncode, 0, f"{command}\n{result.stderr}")
        return result.stdout


class Blocks(InFolder):
    def test_no_code_escapes_under_another_label(self):
        for block in (block for page in PAGES for block in page.blocks):
            with self.subTest(str(block)):
                self.assertIn(block.language, CHECKED | ONLY_SHOWN)
                if block.language in ("", "text"):
                    self.assertNotRegex(block.text, r"(?m)^#include|\);( +/[/*].*)?$|^\w+ = ", "name its language")

    def test_cpp_fragments_compile(self):
        # One file for all, since the headers are most of the cost. The inner braces let a fragment make its own region.
        functions = [f"void fragment_{index}({CONTEXT}) {{{{\n{source_of(block)}}}}}\n"
                     for index, block in enumerate(blocks("cpp")) if not is_program(block)]
        self.succeed([*compiler("cpp"), "-fsyntax-only", "-Wno-unused-variable", "-Wno-unused-but-set-variable"],
                     HEADERS + "".join(functions))

    def test_c_blocks_compile(self):
        for block in blocks("c"):
            with self.subTest(str(block)):
                self.succeed([*compiler("c"), "-fsyntax-only"], source_of(block))

    def test_shell_blocks_parse(self):
        for block in blocks("sh"):
            with self.subTest(str(block)):
                self.succeed(["bash", "-n"], block.text)

    def test_toml_blocks_load_as_configurations(self):
        # With no service this command stops right after reading the file, and so reaches no host or device in it.
        def complaint(text):
            (self.folder / "block.toml").write_text(text, encoding="utf-8")
            return self.attempt(["weft", "leases", "--config", "block.toml"], WEFT_SERVICE="", WEFT_TOKEN="none").stderr

        self.assertNotIn("no service", complaint("timout = 1"))
        for block in blocks("toml"):
            with self.subTest(str(block)):
                self.assertIn("no service", complaint(block.text))

    def test_manifests_apply(self):
        for block in blocks("json"):
            with self.subTest(str(block)):
                self.assertIn("create", self.succeed(["weft", "up", "--", "weft", "apply", "-"], block.text))


class Programs(InFolder):
    def build_app(self, block):
        libraries, sanitize = os.environ["LIBRARIES"], os.environ["SANITIZE"]
        self.succeed([*compiler(block.language), *([f"-fsanitize={sanitize}"] if sanitize else []),
                      f"-L{libraries}", "-lweft", f"-Wl,-rpath,{libraries}", "-o", "app"], source_of(block))

    def follow(self, session):
        """Runs each `$ ` line of a console block, and expects the lines below it on stdout."""
        for exchange in re.split(r"(?m)^\$ ", session.text)[1:]:
            command, _, expected = exchange.partition("\n")
            self.assertEqual(self.succeed(["bash", "-eo", "pipefail", "-c", command]), expected, command)

    def test_each_runs_alone_mapped_and_over_the_fabric(self):
        programs = [block for block in blocks("c", "cpp") if is_program(block)]
        self.assertIn(README.path, [block.path for block in programs])
        for block in programs:
            with self.subTest(str(block)):
                self.build_app(block)
                self.succeed(["./app"])
                self.succeed(["weft", "up", "--", "./app"])
                self.succeed(["weft", "up", "--", "./app"], WEFT_TRANSPORT="fabric")

    def test_getting_started_prints_what_it_shows(self):
        page = Page(ROOT / "docs/getting-started.md")
        program, = filter(is_program, page.blocks)
        sessions = [block for block in page.blocks if block.language == "console"]
        self.assertTrue(sessions)
        self.build_app(program)
        for session in sessions:
            self.follow(session)


if __name__ == "__main__":
    unittest.main()
