"""Logs in to WEFT_SERVICE with OpenStack's sushy, and prints what it finds.

usage: browse_with_sushy.py USER PASSWORD
"""
import os
import sys

import sushy
from sushy.resources.compositionservice.resourceblock import ResourceBlock

login = sushy.auth.SessionAuth(sys.argv[1], sys.argv[2])
root = sushy.Sushy(os.environ["WEFT_SERVICE"] + "/redfish/v1", auth=login, verify=os.environ["WEFT_CA"])
for label, collection in (
    ("system", root.get_system_collection()),
    ("chassis", root.get_chassis_collection()),
    ("manager", root.get_manager_collection()),
    ("fabric", root.get_fabric_collection()),
    ("session", root.get_session_service().sessions),
    ("subscription", root.get_event_service().subscriptions),
    ("task", root.get_task_service().tasks),
):
    for member in collection.get_members():
        print(label, member.name)
for endpoint in root.get_fabric("/redfish/v1/Fabrics/X").endpoints.get_members():
    print("endpoint", endpoint.identity)
# sushy 4.3 cannot open the collection of blocks on any service.
block = ResourceBlock(root._conn, "/redfish/v1/CompositionService/ResourceBlocks/Pools.pool0")
print("block", block.name)
login.close()
