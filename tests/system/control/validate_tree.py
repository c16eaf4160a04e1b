"""Walks the service in WEFT_SERVICE, and checks each resource against its $metadata and the given schemas.

usage: validate_tree.py [--bodies] [SCHEMAS]

Prints the type of each resource, or all of it. An invalid one, or a dead link, ends it with an error.
"""
import argparse
import http.client
import json
import os
import pathlib
import ssl
import sys
import urllib.parse

import schemas


def links_in(value):
    if isinstance(value, dict):
        yield from [value["@odata.id"]] if "@odata.id" in value else []
        value = list(value.values())
    for item in value if isinstance(value, list) else []:
        yield from links_in(item)


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("--bodies", action="store_true")
    parser.add_argument("schemas", nargs="?", type=pathlib.Path)
    arguments = parser.parse_args()
    service = http.client.HTTPSConnection(
        urllib.parse.urlsplit(os.environ["WEFT_SERVICE"]).netloc,
        context=ssl.create_default_context(cafile=os.environ["WEFT_CA"]),
    )

    def get(path):
        service.request("GET", path, headers={"X-Auth-Token": os.environ["WEFT_TOKEN"]})
        response = service.getresponse()
        if response.status != 200:
            sys.exit(f"the link to {path} is dead")
        return response.read()

    metadata = schemas.Metadata(get("/redfish/v1/$metadata"), get("/redfish/v1/Schemas/Weft_v1.xml"))
    standard = schemas.Standard(arguments.schemas) if arguments.schemas else None

    def check(payload):
        metadata.validate(payload)
        checked = standard and standard.validate(payload)
        name = payload["@odata.type"].rpartition(".")[2]
        print(json.dumps(payload) if arguments.bodies else name if checked else f"{name} (no JSON schema)")

    paths = ["/redfish/v1"]
    for path in paths:
        resource = json.loads(get(path))
        if resource["@odata.id"] != path:
            sys.exit(f"{path} calls itself {resource['@odata.id']}")
        check(resource)
        paths += sorted(set(links_in(resource)) - set(paths))
    if not arguments.bodies:
        check(json.loads(get("/redfish/v1/Registries/Weft/Weft.1.0.0.json")))
        for line in get("/redfish/v1/EventService/SSE?recent").decode().splitlines():
            if line.startswith("data:"):
                check(json.loads(line[5:]))


if __name__ == "__main__":
    main()
