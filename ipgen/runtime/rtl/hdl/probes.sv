// Counters on the IP's probe wires.
module ipgen_kernel_probe (
    input clk, start, done,
    input running `HOST
);
  reg [63:0] started_at `HOST = 0, finished_at `HOST = 0;

  wire active = start || done;

  always @(posedge clk)
    if (active) begin
      `BENCH.moved_at <= `BENCH.cycle;
      if (start) started_at <= `BENCH.cycle;
      if (done) finished_at <= `BENCH.cycle;
    end
endmodule

module ipgen_wait_probe (
    input clk,
    input waiting `HOST
);
  reg [63:0] cycles `HOST = 0;

  always @(posedge clk) if (waiting) cycles++;
endmodule

// A writer's wait for room is worth curing if the reader waits too: at once for another pipe, or later for this one.
// `shortfall` is the longest such wait, in which the writer could have sent an element in every cycle.
module ipgen_pipe_probe (
    input clk, push, pop, writer_waits, reader_waits, reader_waits_elsewhere, writer_runs,
    input [31:0] level
);
  reg [31:0] peak `HOST = 0, shortfall `HOST = 0;
  reg [31:0] together = 0, backlog = 0;
  reg starved = 0;

  always @(posedge clk) begin
    if (push || pop) `BENCH.moved_at <= `BENCH.cycle;
    if (level > peak) peak = level;
    if (writer_waits || backlog != 0) begin
      together = writer_waits && reader_waits_elsewhere ? together + 1 : 0;
      if (together > shortfall) shortfall = together;
      if (writer_waits) backlog++;
      if (reader_waits && level == 0) starved = 1;
      if (starved && push && backlog > shortfall) shortfall = backlog;
      if (starved && push || !writer_runs) {backlog, starved} = 0;
    end
  end
endmodule

module ipgen_cache_probe #(
    parameter PORTS = 1
) (
    input clk,
    input [PORTS-1:0] reading, missing
);
  reg [63:0] reads `HOST = 0, misses `HOST = 0;

  always @(posedge clk)
    if (reading != 0 || missing != 0)
      for (integer port = 0; port < PORTS; port++) begin
        if (reading[port]) reads++;
        if (missing[port]) misses++;
      end
endmodule
