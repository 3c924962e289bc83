"""The "rtl" device: the IP's Verilog under cocotb, inside a bench that models everything round it."""
