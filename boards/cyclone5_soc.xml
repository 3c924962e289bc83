<?xml version="1.0"?>
<!--
  A Cyclone V SoC, such as the DE10-Nano or the DE1-SoC, whose fabric shares the processor's 1 GiB of DDR3.

  The port is the FPGA-to-HPS SDRAM bridge. Its width, burst length and latency are those that the OpenCL platforms for
  these two boards publish (github.com/thinkoco/c5soc_opencl). The bridge spans 4 GiB, and Platform Designer wants a
  host to reach the whole of an agent, so the port has 32 address bits. Nothing here was measured.

  The DRAM is uncalibrated. It is DDR3-800 on 32 bits, with the times of LiteDRAM's table for an MT41K256M16 at that
  speed. The turnarounds follow from CL 6 and CWL 5.

  The device is the DE10-Nano's. The DE1-SoC has a 5CSEMA5F31C6.
-->
<board version="0.9" name="cyclone5_soc">
  <global_mem name="hps_ddr3" allocation_type="host,shared,device" address_width="32">
    <interface name="hps" port="f2h_sdram0_data" type="agent" width="256" maxburst="16" latency="240"
               address="0x0" size="0x40000000"/>
    <dram mhz="400" word_cycles="4" banks="8" row_bytes="4096" cwl="5" read_to_write="3" write_to_read="9"
          t_rp="13.1" t_rcd="13.1" t_ras="37.5" t_wr="13.1" t_rfc="260" t_refi="7812.5"/>
  </global_mem>
  <device device_model="5cseba6u23i7"/>
</board>
