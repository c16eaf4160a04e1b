"""Walks the service in WEFT_SERVICE and checks each resource against the schemas in the given directory.

usage: validate_tree.py [--bodies] [SCHEMAS]

Prints the type of each resource, or all of it. An invalid one, or a dead link, ends it with an error.
"""
import argparse
import http.client
import json
import os
import pathlib
import re
import ssl
import sys
import urllib.parse

import jsonschema

parser = argparse.ArgumentParser()
parser.add_argument("--bodies", action="store_true")
parser.add_argument("schemas", nargs="?", type=pathlib.Path)
arguments = parser.parse_args()


def schema_file(url):
    """The directory has one version of a schema, which stands in for the others, or none."""
    name = url.partition("#")[0].rpartition("/")[2]
    return next(arguments.schemas.glob(re.sub(r"\.v\w+\.", ".v*.", name)), None)


def load_schema(url):
    return json.loads(schema_file(url).read_text())


def as_link(node):
    """Has each reference to another resource demand a link, which spares loading all of its versions."""
    if isinstance(node, list):
        return [as_link(item) for item in node]
    if not isinstance(node, dict):
        return node
    if re.search(r"/(?!Resource\.|Protocol\.)(\w+)\.json#/definitions/\1$", str(node.get("$ref"))):
        return {"type": "object", "required": ["@odata.id"], "maxProperties": 1}
    if str(node.get("$ref")).startswith("http") and schema_file(node["$ref"]) is None:
        return {}
    return {key: as_link(value) for key, value in node.items()}


def validate(resource):
    namespace, _, name = resource["@odata.type"][1:].rpartition(".")
    url = f"http://redfish.dmtf.org/schemas/v1/{namespace}.json"
    resolver = jsonschema.RefResolver("", {}, handlers={"http": lambda other: as_link(load_schema(other))})
    jsonschema.Draft7Validator({"$ref": f"{url}#/definitions/{name}"}, resolver=resolver).validate(resource)


def links_in(value):
    if isinstance(value, dict):
        yield from [value["@odata.id"]] if "@odata.id" in value else []
        value = list(value.values())
    for item in value if isinstance(value, list) else []:
        yield from links_in(item)


def main():
    service = http.client.HTTPSConnection(
        urllib.parse.urlsplit(os.environ["WEFT_SERVICE"]).netloc,
        context=ssl.create_default_context(cafile=os.environ["WEFT_CA"]),
    )
    paths = ["/redfish/v1"]
    for path in paths:
        service.request("GET", path, headers={"X-Auth-Token": os.environ["WEFT_TOKEN"]})
        response = service.getresponse()
        resource = json.load(response)
        if response.status != 200 or resource["@odata.id"] != path:
            sys.exit(f"the link to {path} is dead")
        if arguments.schemas:
            validate(resource)
        print(json.dumps(resource) if arguments.bodies else resource["@odata.type"].rpartition(".")[2])
        paths += sorted(set(links_in(resource)) - set(paths))


if __name__ == "__main__":
    main()
