// Up to five independent random bits a cycle, each high with a probability of `chance` in 4096.
module ipgen_stalls (
    input clk,
    output reg [4:0] pause = 0
);
  reg [11:0] chance `HOST = 0;
  reg [63:0] state `HOST = 1;

  // Marsaglia's xorshift64.
  always @(posedge clk)
    if (chance != 0) begin
      state = state ^ state << 13;
      state = state ^ state >> 7;
      state = state ^ state << 17;
      pause <= {
        state[59:48] < chance, state[47:36] < chance, state[35:24] < chance, state[23:12] < chance, state[11:0] < chance
      };
    end
endmodule
