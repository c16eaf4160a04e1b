"""Reads the manual's Markdown: fenced blocks, links and the anchors of headings."""
import collections
import dataclasses
import pathlib
import re

ROOT = pathlib.Path(__file__).resolve().parents[2]


@dataclasses.dataclass
class Block:
    path: pathlib.Path
    line: int  # of its first line of text
    language: str
    text: str = ""

    def __str__(self):
        return f"{self.path.relative_to(ROOT)}:{self.line}"


class Page:
    def __init__(self, path):
        self.path = path
        self.blocks = []
        self.prose = []  # (number, line), of all that is outside the blocks
        block = None
        for number, line in enumerate(path.read_text(encoding="utf-8").splitlines(), 1):
            fence = re.match(r"\s*(?:```|~~~)(.*)", line)
            if fence and block:
                self.blocks.append(block)
                block = None
            elif fence:
                block = Block(path, number + 1, fence[1].strip())
            elif block:
                block.text += line + "\n"
            else:
                self.prose.append((number, line))
        if block:
            raise ValueError(f"{block}: this block never ends")

    def links(self):
        """Each target that is not a URL, with its line's number."""
        return [(number, target) for number, line in self.prose
                for target in re.findall(r"\]\(([^)]*)\)", line) if "://" not in target]

    def anchors(self):
        """As GitHub makes them."""
        headings = (re.match(r"#+ (.*)", line) for _, line in self.prose)
        counts = collections.Counter(re.sub(r"[^\w -]", "", heading[1].lower()).replace(" ", "-")
                                     for heading in headings if heading)
        return {f"{name}-{repeat}" if repeat else name for name, count in counts.items() for repeat in range(count)}


README = Page(ROOT / "README.md")
DOCS = [Page(path) for path in sorted(ROOT.glob("docs/*.md"))]
PAGES = [README, *DOCS]


def blocks(*languages):
    found = [block for page in PAGES for block in page.blocks if block.language in languages]
    if not found:
        raise LookupError(f"the manual has no block in {languages}")
    return found
