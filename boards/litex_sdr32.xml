<?xml version="1.0"?>
<!--
  A LiteX SoC with 32 bits of SDR SDRAM, two MT48LC16M16, behind LiteDRAM on the IP's clock.

  It stands for a class of boards, so it names no FPGA. The address is LiteX's main_ram. The chip's times are those of
  LiteDRAM's table, and the rest follows its controller's source. `make bench-dram` checks the model against that
  controller in simulation, at 100 MHz. Nothing here was measured on a board.
-->
<board version="0.9" name="litex_sdr32">
  <global_mem name="sdram" allocation_type="host,shared,device" address_width="32">
    <interface name="litedram" port="main_ram" type="agent" width="32" maxburst="128" latency="10"
               address="0x40000000" size="0x4000000"/>
    <dram banks="4" row_bytes="2048" t_rp="20" t_rcd="20" t_ras="44" t_wr="15" t_rfc="66" t_refi="7812.5"
          cwl="2" read_to_write="4" write_to_read="5" serial="1" queue_words="9" queue_bursts="1" write_latency="5"
          calibrated="1"/>
  </global_mem>
</board>
