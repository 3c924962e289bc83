<?xml version="1.0"?>
<!--
  Radiona's ULX3S, as the LiteX SoC of `ipgen bitstream`: an ECP5 with 32 MiB of SDR SDRAM behind LiteDRAM.

  The part and the chip, an MT48LC16M16, are the defaults of litex-boards' target, and the address is LiteX's main_ram.
  The board is also sold with a 12F, a 25F or an 85F. LiteDRAM's port has the chip's 16 bits, so a word of the narrowest
  port that ipgen builds takes two cycles, and a wider port gains nothing. The burst and the latency are ipgen's choice.
  Nothing here was measured on a board.
-->
<board version="0.9" name="ulx3s">
  <global_mem name="sdram" allocation_type="host,shared,device" address_width="32">
    <interface name="litedram" port="main_ram" type="agent" width="32" maxburst="64" latency="64"
               address="0x40000000" size="0x2000000"/>
  </global_mem>
  <device device_model="lfe5u-45f-6bg381c"/>
</board>
