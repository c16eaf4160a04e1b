<?xml version="1.0" encoding="UTF-8"?>
<!DOCTYPE topology SYSTEM "hwloc2.dtd">
<topology version="2.0">
  <object type="Machine" os_index="0" cpuset="0xf" complete_cpuset="0xf" allowed_cpuset="0xf" nodeset="0x1f" complete_nodeset="0x1f" allowed_nodeset="0x1f" gp_index="1">
    <object type="Package" os_index="0" cpuset="0x3" complete_cpuset="0x3" nodeset="0x15" complete_nodeset="0x15" gp_index="2">
      <object type="NUMANode" os_index="0" cpuset="0x3" complete_cpuset="0x3" nodeset="0x1" complete_nodeset="0x1" gp_index="10" local_memory="68719476736"/>
      <object type="NUMANode" os_index="2" cpuset="0x3" complete_cpuset="0x3" nodeset="0x4" complete_nodeset="0x4" gp_index="12" local_memory="274877906944">
        <info name="DAXType" value="SPM"/>
      </object>
      <object type="NUMANode" os_index="4" cpuset="0x3" complete_cpuset="0x3" nodeset="0x10" complete_nodeset="0x10" gp_index="14" local_memory="137438953472">
        <info name="DAXType" value="NVM"/>
      </object>
      <object type="PU" os_index="0" cpuset="0x1" complete_cpuset="0x1" nodeset="0x15" complete_nodeset="0x15" gp_index="20"/>
      <object type="PU" os_index="1" cpuset="0x2" complete_cpuset="0x2" nodeset="0x15" complete_nodeset="0x15" gp_index="21"/>
    </object>
    <object type="Package" os_index="1" cpuset="0xc" complete_cpuset="0xc" nodeset="0xa" complete_nodeset="0xa" gp_index="3">
      <object type="NUMANode" os_index="1" cpuset="0xc" complete_cpuset="0xc" nodeset="0x2" complete_nodeset="0x2" gp_index="11" local_memory="69793218560"/>
      <object type="NUMANode" os_index="3" cpuset="0xc" complete_cpuset="0xc" nodeset="0x8" complete_nodeset="0x8" gp_index="13" local_memory="274877906944">
        <info name="DAXType" value="SPM"/>
      </object>
      <object type="PU" os_index="2" cpuset="0x4" complete_cpuset="0x4" nodeset="0xa" complete_nodeset="0xa" gp_index="22"/>
      <object type="PU" os_index="3" cpuset="0x8" complete_cpuset="0x8" nodeset="0xa" complete_nodeset="0xa" gp_index="23"/>
    </object>
  </object>
  <distances2 type="NUMANode" nbobjs="5" kind="5" name="NUMALatency" indexing="os">
    <indexes length="10">0 1 2 3 4 </indexes>
    <u64values length="75">10 21 24 34 27 21 10 34 24 38 24 34 10 44 40 34 24 44 10 50 27 38 40 50 10 </u64values>
  </distances2>
  <memattr name="Bandwidth" flags="5">
    <memattr_value target_obj_type="NUMANode" target_obj_gp_index="10" value="200000" initiator_cpuset="0x3"/>
    <memattr_value target_obj_type="NUMANode" target_obj_gp_index="12" value="50000" initiator_cpuset="0x3"/>
    <memattr_value target_obj_type="NUMANode" target_obj_gp_index="14" value="10000" initiator_cpuset="0x3"/>
    <memattr_value target_obj_type="NUMANode" target_obj_gp_index="11" value="200000" initiator_cpuset="0xc"/>
    <memattr_value target_obj_type="NUMANode" target_obj_gp_index="13" value="50000" initiator_cpuset="0xc"/>
  </memattr>
  <memattr name="Latency" flags="6">
    <memattr_value target_obj_type="NUMANode" target_obj_gp_index="10" value="90" initiator_cpuset="0x3"/>
    <memattr_value target_obj_type="NUMANode" target_obj_gp_index="12" value="250" initiator_cpuset="0x3"/>
    <memattr_value target_obj_type="NUMANode" target_obj_gp_index="14" value="340" initiator_cpuset="0x3"/>
    <memattr_value target_obj_type="NUMANode" target_obj_gp_index="11" value="90" initiator_cpuset="0xc"/>
    <memattr_value target_obj_type="NUMANode" target_obj_gp_index="13" value="250" initiator_cpuset="0xc"/>
  </memattr>
</topology>
