"""Checks payloads against DMTF's JSON schemas, and against the CSDL that a weftd serves."""
import functools
import json
import re
import xml.etree.ElementTree as ElementTree

import jsonschema

EDM = "{http://docs.oasis-open.org/odata/ns/edm}"
EDMX = "{http://docs.oasis-open.org/odata/ns/edmx}"
PRIMITIVES = {"Edm.String": str, "Edm.Int64": int, "Edm.Boolean": bool}


class Standard:
    def __init__(self, directory):
        self.directory = directory
        self.resolver = jsonschema.RefResolver("", {}, handlers={"http": self.load})

    @functools.cache
    def file(self, url):
        """The directory has one version of a schema, which stands in for the others, or none."""
        name = url.partition("#")[0].rpartition("/")[2]
        return next(self.directory.glob(re.sub(r"\.v\w+\.", ".v*.", name)), None)

    def load(self, url):
        return self.as_link(json.loads(self.file(url).read_text()))

    def as_link(self, node):
        """Has each reference to another resource demand a link, which spares loading all of its versions."""
        if isinstance(node, list):
            return [self.as_link(item) for item in node]
        if not isinstance(node, dict):
            return node
        target = str(node.get("$ref"))
        if re.search(r"/(?!(?:Resource|Protocol|Manifest|Message|Capacity)\.)(\w+)\.json#/definitions/\1$", target):
            return {"type": "object", "required": ["@odata.id"], "maxProperties": 1}
        if target.startswith("http") and self.file(target) is None:
            return {}
        return {key: self.as_link(value) for key, value in node.items()}

    def validate(self, payload):
        """False if the directory lacks the payload's schema."""
        namespace, _, name = payload["@odata.type"][1:].rpartition(".")
        url = f"http://redfish.dmtf.org/schemas/v1/{namespace}.json"
        if self.file(url) is None:
            return False
        schema = {"$ref": f"{url}#/definitions/{name}"}
        jsonschema.Draft7Validator(schema, resolver=self.resolver).validate(payload)
        return True


class Metadata:
    def __init__(self, document, oem_document):
        includes = ElementTree.fromstring(document).iter(EDMX + "Include")
        self.namespaces = {include.get("Namespace") for include in includes}
        schemas = list(ElementTree.fromstring(oem_document).iter(EDM + "Schema"))
        self.types = {
            f"{schema.get('Namespace')}.{declared.get('Name')}": declared
            for schema in schemas
            for declared in schema
        }

    def validate(self, value):
        """Each type in it must be declared, and each of weft's must have only its declared properties."""
        if isinstance(value, dict) and "@odata.type" in value:
            name = value["@odata.type"][1:]
            assert name.rpartition(".")[0] in self.namespaces, f"$metadata lacks {name}"
            if name.startswith(("Weft.", "SunfishExtensions.")):
                self.check(value, name)
        if isinstance(value, dict):
            for key in value:
                assert not key.startswith("#Weft.") or key[1:] in self.types, f"{key} is not declared"
            value = list(value.values())
        for item in value if isinstance(value, list) else []:
            self.validate(item)

    def check(self, value, name):
        if name.startswith("Collection("):
            for item in value:
                self.check(item, name[len("Collection("):-1])
        elif name in PRIMITIVES:
            assert value is None or type(value) is PRIMITIVES[name], f"{value} is no {name}"
        elif not name.startswith("Resource."):
            members = {member.get("Name"): member.get("Type") for member in self.types[name]}
            inherited = {"Id", "Name", "Description", "Oem"} if self.types[name].tag == EDM + "EntityType" else {}
            for key in value:
                if "@" not in key and key not in inherited:
                    assert key in members, f"{name} lacks {key}"
                    self.check(value[key], members[key])
