<?xml version="1.0"?>
<!-- Stripes so short that small arrays lie in every bank. -->
<board name="four_banks">
  <global_mem name="ram" allocation_type="host,shared,device" interleaved_bytes="32">
    <interface width="64" maxburst="8" latency="12" address="0x30000" size="0x400000" bsp_avmm_write_ack="1"/>
    <interface width="64" maxburst="8" latency="12" address="0x430000" size="0x400000" bsp_avmm_write_ack="1"/>
    <interface width="64" maxburst="8" latency="12" address="0x830000" size="0x400000" bsp_avmm_write_ack="1"/>
    <interface width="64" maxburst="8" latency="12" address="0xc30000" size="0x400000" bsp_avmm_write_ack="1"/>
  </global_mem>
</board>
