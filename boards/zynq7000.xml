<?xml version="1.0"?>
<!--
  A Zynq-7000, such as the PYNQ-Z2 or the ZedBoard, whose fabric shares the processor's DDR3 through one HP port.

  The port has 64 bits (AMD's technical reference manual, UG585) and speaks AXI3, so a burst has at most 16 beats. The
  range is the 1 GiB that the chip can address; these two boards fill the lower half. The latency is ipgen's default,
  not a published figure. Vitis asks for 32 address bits on this family (UG1393). Nothing here was measured.

  The DRAM is uncalibrated. It is DDR3-1066F on 16 bits, as on the PYNQ-Z2; the ZedBoard has 32. The times are those of
  Vivado's settings for an MT41J256M16, and of LiteDRAM's table for that chip. The turnarounds follow from CL 7
  and CWL 6.
-->
<board version="0.9" name="zynq7000">
  <global_mem name="ps_ddr" allocation_type="host,shared,device" address_width="32">
    <interface name="ps7" port="S_AXI_HP0" type="agent" width="64" maxburst="16" latency="64"
               address="0x0" size="0x40000000"/>
    <dram mhz="533.33" word_cycles="2" banks="8" row_bytes="2048" cwl="6" read_to_write="3" write_to_read="10"
          t_rp="13.1" t_rcd="13.1" t_ras="35" t_wr="13.1" t_rfc="260" t_refi="7812.5"/>
  </global_mem>
  <device device_model="xc7z020clg400-1"/>
</board>
