// The host's ends of stream ports. Beats lie in a ring of SLOTS in the store, and an end may move them while
// `count` is below `limit`. A beat is all the pins of its payload, padded to whole 32-bit words.
module ipgen_source #(
    parameter NAME = "",
    parameter WIDTH = 8,
    parameter SLOTS = 1,
    parameter STEADY = 1
) (
    input clk, reset, ready,
    output reg valid = 0,
    output reg [WIDTH-1:0] payload = 0
);
  localparam WORDS = (WIDTH + 31) / 32;

  reg [63:0] ring `HOST = 0, limit `HOST = 0, count `HOST = 0;
  reg [32*WORDS-1:0] element;

  wire [4:0] pause;
  ipgen_stalls stalls (clk, pause);
  ipgen_store #(32 * WORDS) store ();
  ipgen_channel_monitor #(NAME, WIDTH, STEADY) monitor (.*);

  always @(posedge clk)
    if (reset) valid <= 0;
    else if (count != limit) begin
      if (ready) `BENCH.moved_at <= `BENCH.cycle;
      if (valid && ready) count++;
      if (!valid || ready || !STEADY && pause[0])
        if (count != limit && !pause[0]) begin
          store.load(ring + count % SLOTS * 4 * WORDS, element);
          {valid, payload} <= {1'b1, element[WIDTH-1:0]};
        end else {valid, payload} <= {1'b0, ~payload};
    end
endmodule

module ipgen_sink #(
    parameter NAME = "",
    parameter WIDTH = 8,
    parameter SLOTS = 1,
    parameter STEADY = 1
) (
    input clk, reset, valid, last,
    input [WIDTH-1:0] payload,
    output reg ready = 0,
    output satisfied
);
  localparam WORDS = (WIDTH + 31) / 32;

  reg [63:0] ring `HOST = 0, limit `HOST = 0, count `HOST = 0;
  reg [63:0] awaited `HOST = ~0;  // the count that the host waits for
  reg [63:0] ends = 0, awaited_ends `HOST = ~0;  // of packets

  wire [4:0] pause;
  ipgen_stalls stalls (clk, pause);
  ipgen_store #(32 * WORDS) store ();
  ipgen_channel_monitor #(NAME, WIDTH, STEADY) monitor (.*);

  assign satisfied = count >= awaited || ends >= awaited_ends;

  always @(posedge clk) begin
    if (valid && count != limit && !reset) begin
      `BENCH.moved_at <= `BENCH.cycle;
      if (ready) begin
        store.save(ring + count % SLOTS * 4 * WORDS, payload);
        count <= count + 1;
        if (last) ends <= ends + 1;
      end
    end
    ready <= !reset && !pause[0] && count + (valid && ready) < limit;
  end
endmodule
