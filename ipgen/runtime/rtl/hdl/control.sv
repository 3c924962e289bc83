// The host's end of the control interface. For an access, the host sets `offset`, `word` and `writing`, and raises
// `request`. When `answered` rises, `word` holds what was read.
module ipgen_axi_control #(
    parameter NAME = "",
    parameter ADDRESS_WIDTH = 12
) (
    input clk, reset, awready, wready, bvalid, arready, rvalid,
    input [1:0] bresp, rresp,
    input [31:0] rdata,
    output reg awvalid = 0,
    output reg wvalid = 0,
    output reg arvalid = 0,
    output bready, rready,
    output [ADDRESS_WIDTH-1:0] awaddr, araddr,
    output [31:0] wdata,
    output [3:0] wstrb,
    output reg answered `HOST = 0
);
  reg request `HOST = 0, writing `HOST = 0;
  reg [ADDRESS_WIDTH-1:0] offset `HOST = 0;
  reg [31:0] word `HOST = 0;
  reg address_offered = 0, data_offered = 0;

  wire [4:0] pause;
  ipgen_stalls stalls (clk, pause);
  ipgen_axi_lite_monitor #(NAME, ADDRESS_WIDTH) monitor (.*);

  assign {awaddr, araddr, wdata, wstrb} = {offset, offset, word, 4'hF};
  assign {bready, rready} = {2{request && !pause[2]}};

  always @(posedge clk)
    if (request) begin
      if (awready) awvalid <= 0;
      if (arready) arvalid <= 0;
      if (wready) wvalid <= 0;
      if (!address_offered && !pause[0]) {address_offered, awvalid, arvalid} <= {1'b1, writing, !writing};
      if (!data_offered && !pause[1]) {data_offered, wvalid} <= {1'b1, writing};
      if (rvalid && rready) word <= rdata;
      if (bvalid && bready || rvalid && rready) {answered, request, address_offered, data_offered} <= 4'b1000;
    end
endmodule

module ipgen_avalon_control #(
    parameter NAME = "",
    parameter ADDRESS_WIDTH = 9
) (
    input clk, reset, waitrequest, readdatavalid,
    input [63:0] readdata,
    output reg read = 0,
    output reg write = 0,
    output [ADDRESS_WIDTH-1:0] address,
    output [63:0] writedata,
    output [7:0] byteenable,
    output reg answered `HOST = 0
);
  reg request `HOST = 0, writing `HOST = 0;
  reg [ADDRESS_WIDTH+2:0] offset `HOST = 0;
  reg [63:0] word `HOST = 0;
  reg offered = 0;

  wire [4:0] pause;
  wire burstcount = 1;
  ipgen_stalls stalls (clk, pause);
  ipgen_avalon_monitor #(NAME, 64, ADDRESS_WIDTH) monitor (.*);

  assign {address, writedata, byteenable} = {offset[ADDRESS_WIDTH+2:3], word, 8'hFF};

  always @(posedge clk)
    if (request) begin
      if (!waitrequest) {read, write} <= 0;
      if (!offered && !pause[0]) {offered, write, read} <= {1'b1, writing, !writing};
      if (readdatavalid) word <= readdata;
      if (write && !waitrequest || readdatavalid) {answered, request, offered} <= 3'b100;
    end
endmodule

// With control="wires", the handshake of one kernel. The host raises `start` and waits for `finished`.
module ipgen_caller #(
    parameter NAME = "",
    parameter WIDTH = 1
) (
    input clk, reset, ready, done, bus_error,
    input [WIDTH-1:0] result,
    output reg start `HOST = 0,
    output reg finished `HOST = 0
);
  reg failed `HOST = 0;
  reg [WIDTH-1:0] value `HOST = 0;

  always @(posedge clk)
    if (reset) {start, finished} <= 0;
    else begin
      `NEVER(`UNKNOWN({ready, done}) || done && `UNKNOWN({bus_error, result}), "the handshake or the result is unknown")
      if (start && ready) start <= 0;
      if (done) {finished, failed, value} <= {1'b1, bus_error, result};
    end
endmodule
