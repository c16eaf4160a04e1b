"""Compares what programs are built against with the lists in interface/: symbols, types, numbers and prototypes.

A line of a list may never go or change, but a struct that carries its own size may grow. What is new must be added,
which --record does.
"""
import argparse
import pathlib
import re
import subprocess
import sys
import tempfile

HERE = pathlib.Path(__file__).resolve().parent
INCLUDE = HERE.parents[1] / "include"
LIBRARIES = ["libweft", "libweft-malloc", "libweft-fi", "libweft-shmem"]
HEADERS = "#include <weft/weft.h>\n#include <weft/fi_ext.h>\n#include <shmem.h>\n"
OURS = re.compile(r"(fi_)?weft_|shmem_")
FREE_TO_CHANGE = {"WEFT_API", "SHMEM_MAJOR_VERSION", "SHMEM_MINOR_VERSION"}
GROWING = re.compile(r"(.*) has at least (\d+) bytes")


def output_of(*command, text=None):
    return subprocess.run(command, input=text, check=True, stdout=subprocess.PIPE, text=True).stdout


def symbols(folder, library):
    file = folder / f"{library}.so"
    names = output_of("nm", "--dynamic", "--defined-only", "--format=just-symbols", file).split()
    soname = re.search(r"soname: \[(.*)\]", output_of("readelf", "--dynamic", file))
    # OpenSHMEM's own tests see to it that each routine has its second name.
    return [name for name in names if not name.startswith("pshmem")] + ([f"soname {soname[1]}"] if soname else [])


class Types:
    """The debugging information of an object file."""

    def __init__(self, file):
        self.entries = {}
        parents = []
        for line in output_of("readelf", "--debug-dump=info", file).splitlines():
            if start := re.match(r" <(\d+)><(\w+)>: .*\(DW_TAG_(\w+)\)", line):
                entry = self.entries[int(start[2], 16)] = {"tag": start[3], "children": []}
                del parents[int(start[1]):]
                if parents:
                    parents[-1]["children"].append(entry)
                parents.append(entry)
            elif parents and (attribute := re.match(r"\s+<\w+>\s+DW_AT_(\w+)\s*: (?:\(.*\): )?(.*)", line)):
                parents[-1][attribute[1]] = attribute[2].strip()

    def type_of(self, entry):
        return self.entries[int(entry["type"].strip("<>"), 16)] if "type" in entry else None

    def spell(self, entry):
        """As the calling convention sees it, so that neither a typedef nor `const` counts."""
        if entry is None:
            return "void"
        tag, target = entry["tag"], self.type_of(entry)
        if tag == "base_type":
            kind = "f" if "float" in entry["encoding"] else "u" if "unsigned" in entry["encoding"] else "i"
            return "char" if entry["name"] == "char" else f"{kind}{8 * int(entry['byte_size'])}"
        if tag == "pointer_type":
            return self.spell(target) + "*"
        if tag == "array_type":
            bound = entry["children"][0]
            return f"{self.spell(target)}[{bound.get('count') or int(bound['upper_bound'], 0) + 1}]"
        if tag == "subroutine_type":
            return f"{self.spell(target)}({', '.join(self.spell(self.type_of(one)) for one in entry['children'])})"
        if tag in ("structure_type", "union_type", "enumeration_type"):
            return entry.get("name", "unnamed")
        return self.spell(target)

    def describe(self, name, entry):
        members = entry["children"]
        if entry["tag"] == "enumeration_type":
            return [f"{one['name']} = {int(one['const_value'], 0)}" for one in members]
        if not members:
            return []
        grows = members[0]["name"] == "struct_size" or name == "fi_weft_ops"
        return [f"{name} has {'at least ' if grows else ''}{int(entry['byte_size'], 0)} bytes"] + [
            f"{name}.{one['name']} at {one.get('data_member_location', 0)}: {self.spell(self.type_of(one))}"
            for one in members]

    def lines(self):
        for entry in self.entries.values():
            name, target = entry.get("name", ""), self.type_of(entry)
            if entry["tag"] == "variable" and name.startswith("to_"):
                yield f"{name.removeprefix('to_')}: {self.spell(self.type_of(target))}"
            elif entry["tag"] == "enumeration_type" and entry["children"][0]["name"].startswith("WEFT_"):
                yield from self.describe(name, entry)
            elif entry["tag"] in ("structure_type", "union_type") and OURS.match(name):
                yield from self.describe(name, entry)
            elif entry["tag"] == "typedef" and OURS.match(name) and target["tag"] == "structure_type":
                yield from self.describe(target.get("name", name), target)


def declarations(folder, compiler):
    compile_c = [compiler, "-x", "c", "-", f"-I{INCLUDE}", f"-I{INCLUDE}/weft/shmem"]
    functions = [name.split("@")[0] for name in symbols(folder, "libweft") if name.startswith("weft_")]
    source = HEADERS + "".join(f"__typeof__({name})* to_{name};\n" for name in functions)
    with tempfile.NamedTemporaryFile() as file:
        output_of(*compile_c, "-c", "-gdwarf-4", "-fno-eliminate-unused-debug-types", "-o", file.name, text=source)
        lines = list(Types(file.name).lines())
    macros = output_of(*compile_c, "-E", "-dM", text=HEADERS)
    return lines + [f"{name} = {value}" for name, value in
                    re.findall(r"^#define ((?:FI_WEFT|WEFT|SHMEM)_\w+) (.*\d.*)$", macros, re.MULTILINE)
                    if name not in FREE_TO_CHANGE]


def is_kept(line, present):
    if old := GROWING.fullmatch(line):
        return any(new and new[1] == old[1] and int(new[2]) >= int(old[2]) for new in map(GROWING.fullmatch, present))
    return line in present


def compare(name, present, record):
    file = HERE / "interface" / f"{name}.txt"
    recorded = set(file.read_text().splitlines()) if file.exists() else set()
    faults = [f"{file.name}: `{line}` has gone or changed, which breaks programs that are built already; put it back"
              for line in sorted(recorded) if not is_kept(line, present)]
    if record and not faults:
        file.write_text("".join(f"{line}\n" for line in sorted(present)))
        return []
    return faults + [f"{file.name}: `{line}` is new; if it is to stay for good, add it with `./dev build fixtures`"
                     for line in sorted(present - recorded)]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("libraries", type=pathlib.Path, help="the folder that has them")
    parser.add_argument("compiler", help="of C")
    parser.add_argument("--record", action="store_true", help="add what is new to the lists")
    given = parser.parse_args()
    lists = {library: symbols(given.libraries, library) for library in LIBRARIES}
    lists["headers"] = declarations(given.libraries, given.compiler)
    faults = [fault for name, lines in lists.items() for fault in compare(name, set(lines), given.record)]
    sys.exit("\n".join(faults) or 0)


if __name__ == "__main__":
    main()
