// Little-endian words of the file that the host has mapped. Nothing else differs between the simulators.
module ipgen_store #(
    parameter WIDTH = 32  // a multiple of 32
);
`ifdef VERILATOR
  import "DPI-C" function int ipgen_load(input longint offset);
  import "DPI-C" function void ipgen_save(input longint offset, input int word);

  task load(input [63:0] offset, output [WIDTH-1:0] word);
    for (int n = 0; n < WIDTH / 32; n++) word[32*n+:32] = ipgen_load(offset + 4 * n);
  endtask

  task save(input [63:0] offset, input [WIDTH-1:0] word);
    for (int n = 0; n < WIDTH / 32; n++) ipgen_save(offset + 4 * n, word[32*n+:32]);
  endtask
`else
  integer status;

  // $fseek takes 32 bits, so a far offset is reached in steps.
  task seek(input [63:0] offset);
    status = $fseek(`BENCH.file, offset[29:0], 0);
    repeat (offset[63:30]) status = $fseek(`BENCH.file, 1 << 30, 1);
  endtask

  task load(input [63:0] offset, output [WIDTH-1:0] word);
    seek(offset);
    status = $fscanf(`BENCH.file, "%u", word);
  endtask

  task save(input [63:0] offset, input [WIDTH-1:0] word);
    seek(offset);
    $fwrite(`BENCH.file, "%u", word);
  endtask
`endif
endmodule
