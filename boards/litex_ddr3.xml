<?xml version="1.0"?>
<!--
  A LiteX SoC with 16 bits of DDR3, an MT41K64M16, behind LiteDRAM on the IP's clock and at a quarter of the chip's.

  It stands for a class of boards, so it names no FPGA. The address is LiteX's main_ram. The chip's times are those of
  LiteDRAM's table, with the 7.5 ns that it adds at 100 MHz because a command may fall in any quarter of a cycle. The
  rest follows its controller's source. `make bench-dram` checks the model against that controller in simulation, at
  100 MHz. Nothing here was measured on a board.
-->
<board version="0.9" name="litex_ddr3">
  <global_mem name="ddr3" allocation_type="host,shared,device" address_width="32">
    <interface name="litedram" port="main_ram" type="agent" width="128" maxburst="128" latency="14"
               address="0x40000000" size="0x8000000"/>
    <dram banks="8" row_bytes="2048" t_rp="21.25" t_rcd="21.25" t_ras="42.5" t_wr="21.25" t_rfc="320" t_refi="7812.5"
          cwl="2" read_to_write="8" write_to_read="5" serial="1" queue_words="9" queue_bursts="1" write_latency="6"
          calibrated="1"/>
  </global_mem>
</board>
