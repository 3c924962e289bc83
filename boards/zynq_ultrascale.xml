<?xml version="1.0"?>
<!--
  A Zynq UltraScale+, such as the Kria KV260 or the ZCU104, whose fabric shares the processor's DDR4 through one HP port.

  The port has 128 bits, and the interconnect behind it carries bursts of 16 beats (AMD's technical reference manual,
  UG1085). The range is the low 2 GiB of DDR. The latency is a cautious estimate, not a published figure. Vitis asks
  for 64 address bits (UG1393). Nothing here was measured.

  The DRAM is uncalibrated. It is DDR4-2133P on 64 bits, of chips with 16. The times are those of Vivado's settings for
  that speed bin, and of LiteDRAM's table for an MT40A512M16. The turnarounds follow from CL 15 and CWL 14.

  The device is the ZCU104's. The KV260 has the slower and smaller xck26.
-->
<board version="0.9" name="zynq_ultrascale">
  <global_mem name="ps_ddr" allocation_type="host,shared,device" address_width="64">
    <interface name="ps8" port="S_AXI_HP0_FPD" type="agent" width="128" maxburst="16" latency="128"
               address="0x0" size="0x80000000"/>
    <dram mhz="1066.67" banks="8" row_bytes="8192" cwl="14" read_to_write="3" write_to_read="22"
          t_rp="14.06" t_rcd="14.06" t_ras="33" t_wr="15" t_rfc="350" t_refi="7812.5"/>
  </global_mem>
  <device device_model="xczu7ev-ffvc1156-2-e"/>
</board>
