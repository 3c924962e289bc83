<?xml version="1.0"?>
<!--
  Radiona's ULX3S, as the LiteX SoC of `ipgen bitstream`: an ECP5 with 32 MiB of SDR SDRAM behind LiteDRAM.

  The part and the chip, an MT48LC16M16, are the defaults of litex-boards' target, and the address is LiteX's main_ram.
  The board is also sold with a 12F, a 25F or an 85F. LiteDRAM's port has the chip's 16 bits, so a word of the narrowest
  port that ipgen builds takes two cycles, and a wider port gains nothing. The burst is ipgen's choice.

  The chip's times are those of LiteDRAM's table, and the rest follows its controller's source. `make bench-dram` checks
  the model against that controller in simulation, at 50 MHz. Nothing here was measured on a board.
-->
<board version="0.9" name="ulx3s">
  <global_mem name="sdram" allocation_type="host,shared,device" address_width="32">
    <interface name="litedram" port="main_ram" type="agent" width="32" maxburst="64" latency="13"
               address="0x40000000" size="0x2000000"/>
    <dram banks="4" row_bytes="1024" t_rp="20" t_rcd="20" t_ras="44" t_wr="15" t_rfc="66" t_refi="7812.5"
          word_cycles="2" cwl="2" read_to_write="4" write_to_read="5" serial="1" queue_words="5" queue_bursts="1"
          write_latency="7" calibrated="1"/>
  </global_mem>
  <device device_model="lfe5u-45f-6bg381c"/>
</board>
