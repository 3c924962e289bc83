<?xml version="1.0"?>
<!--
  A PCIe accelerator card that reaches host memory directly and has two banks of DDR4.

  It stands for a class of cards, not for one product. The width, burst length, latencies and waitrequest allowances
  are those that the Open FPGA Stack's oneAPI platforms publish for their Agilex cards (github.com/OFS/oneapi-asp).
  As there, host memory is a 48-bit virtual address space and device memory lies above it. Nothing here was measured.

  Both memories acknowledge writes. Those platforms do so for device memory only, but the host channel behind them does
  not order a read after a write until that write is answered (github.com/OFS/ofs-platform-afu-bbb).

  The link and the DRAM are uncalibrated. The link is PCIe 4.0 with 16 lanes, and has the 256 tags and the requests and
  payloads of 512 bytes that the Open FPGA Stack's sources allow; a host may grant less. Each bank is DDR4-2400 on 64
  bits behind a controller at a quarter of its clock, with the times of LiteDRAM's table for an MT40A1G8. The
  turnarounds follow from CL 16 and CWL 12.
-->
<board version="0.9" name="pcie_card">
  <global_mem name="host" allocation_type="host,shared">
    <interface name="shell" port="host" type="agent" width="512" maxburst="16" latency="800"
               address="0x0" size="0x1000000000000" waitrequest_allowance="7" bsp_avmm_write_ack="1"/>
    <pcie megabytes_per_second="31508" payload_bytes="512" request_bytes="512" tags="256"/>
  </global_mem>
  <global_mem name="ddr4" allocation_type="device" default="1" interleaved_bytes="4096">
    <interface name="shell" port="ddr4_0" type="agent" width="512" maxburst="16" latency="1500"
               address="0x1000000000000" size="0x200000000" waitrequest_allowance="6" bsp_avmm_write_ack="1"/>
    <interface name="shell" port="ddr4_1" type="agent" width="512" maxburst="16" latency="1500"
               address="0x1000200000000" size="0x200000000" waitrequest_allowance="6" bsp_avmm_write_ack="1"/>
    <dram mhz="300" banks="16" row_bytes="8192" cwl="3" read_to_write="2" write_to_read="6"
          t_rp="13.32" t_rcd="13.32" t_ras="32" t_wr="15" t_rfc="350" t_refi="7812.5"/>
  </global_mem>
  <device device_model="agfb014r24a2e2v"/>
</board>
