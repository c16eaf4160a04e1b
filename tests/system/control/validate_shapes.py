"""Checks that the most which each shape lets through is valid. Prints the shapes' names.

usage: validate_shapes.py SHAPES SCHEMAS
"""
import json
import pathlib
import sys

import schemas

# No list of words is longer, so each word is tried.
ROUNDS = 64
REQUIRED = {"@odata.id": "/redfish/v1/X", "Id": "X", "Name": "X"}


def sample(shapes, shape, turn):
    if isinstance(shape, dict):
        return {name: sample(shapes, part, turn) for name, part in shape.items()}
    if isinstance(shape, list):
        return [sample(shapes, shape[0], turn)]
    if shape.startswith("$"):
        return sample(shapes, shapes[shape], turn)
    if shape.startswith("|"):
        words = shape[1:].split("|")
        return words[turn % len(words)]
    kind, *bounds = shape.split()
    if kind in ("int", "number"):
        return int(bounds[turn % 2]) if turn % 2 < len(bounds) else (-(2**40), 2**40)[turn % 2]
    return {
        "text": "any text at all",
        "flag": True,
        "uuid": "11111111-1111-4111-8111-111111111111",
        "ipv4": "127.0.0.1",
        "link": {"@odata.id": "/redfish/v1/Y"},
        "action": {"target": "/redfish/v1/X/Actions/Y"},
        "hex": "0x" + "f" * int(bounds[0] if bounds else 9),
    }[kind]


def main():
    shapes = json.loads(pathlib.Path(sys.argv[1]).read_text())
    standard = schemas.Standard(pathlib.Path(sys.argv[2]))
    for name in (name for name in shapes if not name.startswith("$")):
        for turn in range(ROUNDS):
            payload = {**sample(shapes, shapes[name], turn), **REQUIRED}
            assert standard.validate({**payload, "@odata.type": f"#{name}.{name.partition('.')[0]}"}), name
        print(name)


if __name__ == "__main__":
    main()
