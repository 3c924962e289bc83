// Counts the writes that a live register has had. Each count is that before the present cycle.
module ipgen_register_probe #(
    parameter WRITERS = 1
) (
    input clk, host_writing, host_reading,
    input [WRITERS-1:0] kernel_writing
);
  reg [63:0] host_writes = 0, kernel_writes `HOST = 0, kernel_writes_when_read `HOST = 0;
  reg [63:0] sum;

  always @(posedge clk) begin
    if (host_writing) host_writes <= host_writes + 1;
    if (host_reading) kernel_writes_when_read <= kernel_writes;
    if (kernel_writing != 0) begin
      sum = kernel_writes;
      for (integer writer = 0; writer < WRITERS; writer++) sum = sum + 64'(kernel_writing[writer]);
      kernel_writes <= sum;
    end
  end
endmodule

// Puts one process's accesses to a register back in program order, counts them, and logs each that sees more writes than
// the one before. A bit of FIRSTS marks a pipeline's first access, and OWN has those of the pipelines that write.
module ipgen_access_probe #(
    parameter NUMBER = 0,
    parameter ACCESSES = 1,
    parameter SLOT_BITS = 1,
    parameter [ACCESSES-1:0] FIRSTS = 1,
    parameter [ACCESSES-1:0] OWN = 0
) (
    input clk,
    input [ACCESSES-1:0] passes, made,
    input [63:0] host_writes, kernel_writes
);
  reg traced `HOST = 0;
  reg [63:0] count `HOST = 0;
  reg [127:0] last = 0, moment;
  reg [128:0] waiting[0:(ACCESSES << SLOT_BITS)-1];  // whether each was made, and what it saw
  reg [SLOT_BITS-1:0] passed[0:ACCESSES-1], counted[0:ACCESSES-1];
  reg was_made, moved, has_turn;
  integer ends[0:ACCESSES-1];  // the last access of each one's pipeline

  initial
    for (integer at = ACCESSES - 1; at >= 0; at--) begin
      passed[at] = 0;
      counted[at] = 0;
      ends[at] = at == ACCESSES - 1 ? at : FIRSTS[(at+1)%ACCESSES] ? at : ends[(at+1)%ACCESSES];
    end

  always @(posedge clk)
    if (traced && passes != 0) begin
      for (integer at = 0; at < ACCESSES; at++)
        if (passes[at]) begin
          waiting[(at<<SLOT_BITS)+32'(passed[at])] = {made[at], host_writes, OWN[at] ? ~64'd0 : kernel_writes};
          passed[at] = passed[at] + 1;
        end
      moved = 1;
      while (moved) begin
        moved = 0;
        for (integer at = 0; at < ACCESSES; at++) begin
          has_turn = FIRSTS[at] ? counted[at] == counted[ends[at]] : counted[at] != counted[(at+ACCESSES-1)%ACCESSES];
          if (has_turn && counted[at] != passed[at]) begin
            {was_made, moment} = waiting[(at<<SLOT_BITS)+32'(counted[at])];
            counted[at] = counted[at] + 1;
            moved = 1;
            if (was_made && moment != last) begin
              if (OWN[at]) $display("ipgen: saw %0d %0d %0d own", NUMBER, count, moment[127:64]);
              else $display("ipgen: saw %0d %0d %0d %0d", NUMBER, count, moment[127:64], moment[63:0]);
              $fflush;
              last = moment;
            end
            if (was_made) count++;
          end
        end
      end
    end
endmodule
