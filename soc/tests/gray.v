module gray(input clk, input enable, input [31:0] x, output reg [31:0] result);
  always @(posedge clk) if (enable) result <= x ^ (x >> 1);
endmodule
