<?xml version="1.0" encoding="UTF-8"?>
<!DOCTYPE topology SYSTEM "hwloc2.dtd">
<topology version="2.0">
<object type="Machine" os_index="0" cpuset="0xffffffff" complete_cpuset="0xffffffff" nodeset="0x00000003" complete_nodeset="0x00000003" allowed_cpuset="0xffffffff" allowed_nodeset="0x00000003" gp_index="1">
 <object type="Package" os_index="0" cpuset="0x55555555" complete_cpuset="0x55555555" nodeset="0x00000001" complete_nodeset="0x00000001" gp_index="2">
  <object type="NUMANode" os_index="0" cpuset="0x55555555" complete_cpuset="0x55555555" nodeset="0x00000001" complete_nodeset="0x00000001" gp_index="3"/>
  <object type="Core" os_index="0" cpuset="0x00010001" complete_cpuset="0x00010001" nodeset="0x00000001" complete_nodeset="0x00000001" gp_index="4"><object type="PU" os_index="0" cpuset="0x00000001" complete_cpuset="0x00000001" nodeset="0x00000001" complete_nodeset="0x00000001" gp_index="5"/><object type="PU" os_index="16" cpuset="0x00010000" complete_cpuset="0x00010000" nodeset="0x00000001" complete_nodeset="0x00000001" gp_index="6"/></object>
  <object type="Core" os_index="2" cpuset="0x00040004" complete_cpuset="0x00040004" nodeset="0x00000001" complete_nodeset="0x00000001" gp_index="7"><object type="PU" os_index="2" cpuset="0x00000004" complete_cpuset="0x00000004" nodeset="0x00000001" complete_nodeset="0x00000001" gp_index="8"/><object type="PU" os_index="18" cpuset="0x00040000" complete_cpuset="0x00040000" nodeset="0x00000001" complete_nodeset="0x00000001" gp_index="9"/></object>
  <object type="Core" os_index="4" cpuset="0x00100010" complete_cpuset="0x00100010" nodeset="0x00000001" complete_nodeset="0x00000001" gp_index="10"><object type="PU" os_index="4" cpuset="0x00000010" complete_cpuset="0x00000010" nodeset="0x00000001" complete_nodeset="0x00000001" gp_index="11"/><object type="PU" os_index="20" cpuset="0x00100000" complete_cpuset="0x00100000" nodeset="0x00000001" complete_nodeset="0x00000001" gp_index="12"/></object>
  <object type="Core" os_index="6" cpuset="0x00400040" complete_cpuset="0x00400040" nodeset="0x00000001" complete_nodeset="0x00000001" gp_index="13"><object type="PU" os_index="6" cpuset="0x00000040" complete_cpuset="0x00000040" nodeset="0x00000001" complete_nodeset="0x00000001" gp_index="14"/><object type="PU" os_index="22" cpuset="0x00400000" complete_cpuset="0x00400000" nodeset="0x00000001" complete_nodeset="0x00000001" gp_index="15"/></object>
  <object type="Core" os_index="8" cpuset="0x01000100" complete_cpuset="0x01000100" nodeset="0x00000001" complete_nodeset="0x00000001" gp_index="16"><object type="PU" os_index="8" cpuset="0x00000100" complete_cpuset="0x00000100" nodeset="0x00000001" complete_nodeset="0x00000001" gp_index="17"/><object type="PU" os_index="24" cpuset="0x01000000" complete_cpuset="0x01000000" nodeset="0x00000001" complete_nodeset="0x00000001" gp_index="18"/></object>
  <object type="Core" os_index="10" cpuset="0x04000400" complete_cpuset="0x04000400" nodeset="0x00000001" complete_nodeset="0x00000001" gp_index="19"><object type="PU" os_index="10" cpuset="0x00000400" complete_cpuset="0x00000400" nodeset="0x00000001" complete_nodeset="0x00000001" gp_index="20"/><object type="PU" os_index="26" cpuset="0x04000000" complete_cpuset="0x04000000" nodeset="0x00000001" complete_nodeset="0x00000001" gp_index="21"/></object>
  <object type="Core" os_index="12" cpuset="0x10001000" complete_cpuset="0x10001000" nodeset="0x00000001" complete_nodeset="0x00000001" gp_index="22"><object type="PU" os_index="12" cpuset="0x00001000" complete_cpuset="0x00001000" nodeset="0x00000001" complete_nodeset="0x00000001" gp_index="23"/><object type="PU" os_index="28" cpuset="0x10000000" complete_cpuset="0x10000000" nodeset="0x00000001" complete_nodeset="0x00000001" gp_index="24"/></object>
  <object type="Core" os_index="14" cpuset="0x40004000" complete_cpuset="0x40004000" nodeset="0x00000001" complete_nodeset="0x00000001" gp_index="25"><object type="PU" os_index="14" cpuset="0x00004000" complete_cpuset="0x00004000" nodeset="0x00000001" complete_nodeset="0x00000001" gp_index="26"/><object type="PU" os_index="30" cpuset="0x40000000" complete_cpuset="0x40000000" nodeset="0x00000001" complete_nodeset="0x00000001" gp_index="27"/></object>
  <object type="Bridge" gp_index="28" bridge_type="0-1" depth="0" bridge_pci="0000:[10-1f]">
   <object type="Bridge" gp_index="29" bridge_type="1-1" depth="1" bridge_pci="0000:[11-1f]" pci_busid="0000:10:00.0" pci_type="0604 [1000:c030] [0000:0000] b0">
    <object type="PCIDev" gp_index="30" pci_busid="0000:11:00.0" pci_type="0302 [10de:2330] [0000:0000] a1"/>
    <object type="PCIDev" gp_index="31" pci_busid="0000:12:00.0" pci_type="0207 [15b3:1021] [0000:0000] 00"><object type="OSDev" gp_index="32" name="mlx5_0" osdev_type="3"><info name="Port1State" value="4"/></object></object>
   </object>
  </object>
  <object type="Bridge" gp_index="33" bridge_type="0-1" depth="0" bridge_pci="0000:[20-2f]">
   <object type="Bridge" gp_index="34" bridge_type="1-1" depth="1" bridge_pci="0000:[21-2f]" pci_busid="0000:20:00.0" pci_type="0604 [1000:c030] [0000:0000] b0">
    <object type="PCIDev" gp_index="35" pci_busid="0000:21:00.0" pci_type="0302 [10de:2330] [0000:0000] a1"/>
    <object type="PCIDev" gp_index="36" pci_busid="0000:22:00.0" pci_type="0207 [15b3:1021] [0000:0000] 00"><object type="OSDev" gp_index="37" name="mlx5_1" osdev_type="3"><info name="Port1State" value="4"/></object></object>
   </object>
  </object>
  <object type="Bridge" gp_index="38" bridge_type="0-1" depth="0" bridge_pci="0000:[30-3f]">
   <object type="Bridge" gp_index="39" bridge_type="1-1" depth="1" bridge_pci="0000:[31-3f]" pci_busid="0000:30:00.0" pci_type="0604 [1000:c030] [0000:0000] b0">
    <object type="PCIDev" gp_index="40" pci_busid="0000:31:00.0" pci_type="0302 [10de:2330] [0000:0000] a1"/>
    <object type="PCIDev" gp_index="41" pci_busid="0000:32:00.0" pci_type="0207 [15b3:1021] [0000:0000] 00"><object type="OSDev" gp_index="42" name="mlx5_2" osdev_type="3"><info name="Port1State" value="4"/></object></object>
   </object>
  </object>
  <object type="Bridge" gp_index="43" bridge_type="0-1" depth="0" bridge_pci="0000:[40-4f]">
   <object type="Bridge" gp_index="44" bridge_type="1-1" depth="1" bridge_pci="0000:[41-4f]" pci_busid="0000:40:00.0" pci_type="0604 [1000:c030] [0000:0000] b0">
    <object type="PCIDev" gp_index="45" pci_busid="0000:41:00.0" pci_type="0302 [10de:2330] [0000:0000] a1"/>
    <object type="PCIDev" gp_index="46" pci_busid="0000:42:00.0" pci_type="0207 [15b3:1021] [0000:0000] 00"><object type="OSDev" gp_index="47" name="mlx5_3" osdev_type="3"><info name="Port1State" value="4"/></object></object>
   </object>
  </object>
 </object>
 <object type="Package" os_index="1" cpuset="0xaaaaaaaa" complete_cpuset="0xaaaaaaaa" nodeset="0x00000002" complete_nodeset="0x00000002" gp_index="48">
  <object type="NUMANode" os_index="1" cpuset="0xaaaaaaaa" complete_cpuset="0xaaaaaaaa" nodeset="0x00000002" complete_nodeset="0x00000002" gp_index="49"/>
  <object type="Core" os_index="1" cpuset="0x00020002" complete_cpuset="0x00020002" nodeset="0x00000002" complete_nodeset="0x00000002" gp_index="50"><object type="PU" os_index="1" cpuset="0x00000002" complete_cpuset="0x00000002" nodeset="0x00000002" complete_nodeset="0x00000002" gp_index="51"/><object type="PU" os_index="17" cpuset="0x00020000" complete_cpuset="0x00020000" nodeset="0x00000002" complete_nodeset="0x00000002" gp_index="52"/></object>
  <object type="Core" os_index="3" cpuset="0x00080008" complete_cpuset="0x00080008" nodeset="0x00000002" complete_nodeset="0x00000002" gp_index="53"><object type="PU" os_index="3" cpuset="0x00000008" complete_cpuset="0x00000008" nodeset="0x00000002" complete_nodeset="0x00000002" gp_index="54"/><object type="PU" os_index="19" cpuset="0x00080000" complete_cpuset="0x00080000" nodeset="0x00000002" complete_nodeset="0x00000002" gp_index="55"/></object>
  <object type="Core" os_index="5" cpuset="0x00200020" complete_cpuset="0x00200020" nodeset="0x00000002" complete_nodeset="0x00000002" gp_index="56"><object type="PU" os_index="5" cpuset="0x00000020" complete_cpuset="0x00000020" nodeset="0x00000002" complete_nodeset="0x00000002" gp_index="57"/><object type="PU" os_index="21" cpuset="0x00200000" complete_cpuset="0x00200000" nodeset="0x00000002" complete_nodeset="0x00000002" gp_index="58"/></object>
  <object type="Core" os_index="7" cpuset="0x00800080" complete_cpuset="0x00800080" nodeset="0x00000002" complete_nodeset="0x00000002" gp_index="59"><object type="PU" os_index="7" cpuset="0x00000080" complete_cpuset="0x00000080" nodeset="0x00000002" complete_nodeset="0x00000002" gp_index="60"/><object type="PU" os_index="23" cpuset="0x00800000" complete_cpuset="0x00800000" nodeset="0x00000002" complete_nodeset="0x00000002" gp_index="61"/></object>
  <object type="Core" os_index="9" cpuset="0x02000200" complete_cpuset="0x02000200" nodeset="0x00000002" complete_nodeset="0x00000002" gp_index="62"><object type="PU" os_index="9" cpuset="0x00000200" complete_cpuset="0x00000200" nodeset="0x00000002" complete_nodeset="0x00000002" gp_index="63"/><object type="PU" os_index="25" cpuset="0x02000000" complete_cpuset="0x02000000" nodeset="0x00000002" complete_nodeset="0x00000002" gp_index="64"/></object>
  <object type="Core" os_index="11" cpuset="0x08000800" complete_cpuset="0x08000800" nodeset="0x00000002" complete_nodeset="0x00000002" gp_index="65"><object type="PU" os_index="11" cpuset="0x00000800" complete_cpuset="0x00000800" nodeset="0x00000002" complete_nodeset="0x00000002" gp_index="66"/><object type="PU" os_index="27" cpuset="0x08000000" complete_cpuset="0x08000000" nodeset="0x00000002" complete_nodeset="0x00000002" gp_index="67"/></object>
  <object type="Core" os_index="13" cpuset="0x20002000" complete_cpuset="0x20002000" nodeset="0x00000002" complete_nodeset="0x00000002" gp_index="68"><object type="PU" os_index="13" cpuset="0x00002000" complete_cpuset="0x00002000" nodeset="0x00000002" complete_nodeset="0x00000002" gp_index="69"/><object type="PU" os_index="29" cpuset="0x20000000" complete_cpuset="0x20000000" nodeset="0x00000002" complete_nodeset="0x00000002" gp_index="70"/></object>
  <object type="Core" os_index="15" cpuset="0x80008000" complete_cpuset="0x80008000" nodeset="0x00000002" complete_nodeset="0x00000002" gp_index="71"><object type="PU" os_index="15" cpuset="0x00008000" complete_cpuset="0x00008000" nodeset="0x00000002" complete_nodeset="0x00000002" gp_index="72"/><object type="PU" os_index="31" cpuset="0x80000000" complete_cpuset="0x80000000" nodeset="0x00000002" complete_nodeset="0x00000002" gp_index="73"/></object>
  <object type="Bridge" gp_index="74" bridge_type="0-1" depth="0" bridge_pci="0000:[50-5f]">
   <object type="Bridge" gp_index="75" bridge_type="1-1" depth="1" bridge_pci="0000:[51-5f]" pci_busid="0000:50:00.0" pci_type="0604 [1000:c030] [0000:0000] b0">
    <object type="PCIDev" gp_index="76" pci_busid="0000:51:00.0" pci_type="0302 [10de:2330] [0000:0000] a1"/>
    <object type="PCIDev" gp_index="77" pci_busid="0000:52:00.0" pci_type="0207 [15b3:1021] [0000:0000] 00"><object type="OSDev" gp_index="78" name="mlx5_4" osdev_type="3"><info name="Port1State" value="4"/></object></object>
   </object>
  </object>
  <object type="Bridge" gp_index="79" bridge_type="0-1" depth="0" bridge_pci="0000:[60-6f]">
   <object type="Bridge" gp_index="80" bridge_type="1-1" depth="1" bridge_pci="0000:[61-6f]" pci_busid="0000:60:00.0" pci_type="0604 [1000:c030] [0000:0000] b0">
    <object type="PCIDev" gp_index="81" pci_busid="0000:61:00.0" pci_type="0302 [10de:2330] [0000:0000] a1"/>
    <object type="PCIDev" gp_index="82" pci_busid="0000:62:00.0" pci_type="0207 [15b3:1021] [0000:0000] 00"><object type="OSDev" gp_index="83" name="mlx5_5" osdev_type="3"><info name="Port1State" value="4"/></object></object>
   </object>
  </object>
  <object type="Bridge" gp_index="84" bridge_type="0-1" depth="0" bridge_pci="0000:[70-7f]">
   <object type="Bridge" gp_index="85" bridge_type="1-1" depth="1" bridge_pci="0000:[71-7f]" pci_busid="0000:70:00.0" pci_type="0604 [1000:c030] [0000:0000] b0">
    <object type="PCIDev" gp_index="86" pci_busid="0000:71:00.0" pci_type="0302 [10de:2330] [0000:0000] a1"/>
    <object type="PCIDev" gp_index="87" pci_busid="0000:72:00.0" pci_type="0207 [15b3:1021] [0000:0000] 00"><object type="OSDev" gp_index="88" name="mlx5_6" osdev_type="3"><info name="Port1State" value="4"/></object></object>
   </object>
  </object>
  <object type="Bridge" gp_index="89" bridge_type="0-1" depth="0" bridge_pci="0000:[80-8f]">
   <object type="Bridge" gp_index="90" bridge_type="1-1" depth="1" bridge_pci="0000:[81-8f]" pci_busid="0000:80:00.0" pci_type="0604 [1000:c030] [0000:0000] b0">
    <object type="PCIDev" gp_index="91" pci_busid="0000:81:00.0" pci_type="0302 [10de:2330] [0000:0000] a1"/>
    <object type="PCIDev" gp_index="92" pci_busid="0000:82:00.0" pci_type="0207 [15b3:1021] [0000:0000] 00"><object type="OSDev" gp_index="93" name="mlx5_7" osdev_type="3"><info name="Port1State" value="1"/></object></object>
   </object>
  </object>
 </object>
</object>
</topology>
