// The rules of each bus. A monitor watches both sides, and drives nothing.

// One valid/ready channel. With STEADY, as on AXI, an offer must stand until it is taken; Avalon-ST may change it.
module ipgen_channel_monitor #(
    parameter NAME = "",
    parameter WIDTH = 1,
    parameter STEADY = 1
) (
    input clk, reset, valid, ready,
    input [WIDTH-1:0] payload
);
  reg was_reset = 0, stalled = 0;
  reg [WIDTH-1:0] offer;

  wire unknown = `UNKNOWN({valid, ready}) || valid && `UNKNOWN(payload);
  wire active = reset || was_reset || stalled || unknown || valid && !ready;

  always @(posedge clk)
    if (active) begin
      `NEVER(was_reset && valid !== 0, "valid is not low in reset")
      if (!reset) begin
        `NEVER(`UNKNOWN(valid), "valid is unknown")
        `NEVER(`UNKNOWN(ready), "ready is unknown")
        `NEVER(valid && `UNKNOWN(payload), "the payload has unknown bits")
        `NEVER(stalled && !valid, "valid fell before ready")
        `NEVER(stalled && valid && payload != offer, "the payload changed before ready")
      end
      was_reset <= reset;
      stalled <= STEADY && !reset && valid && !ready;
      offer <= payload;
    end
endmodule

// A continuous, aligned AXI4-Stream of BYTES a beat, whose elements have SIZE bytes.
module ipgen_tkeep_monitor #(
    parameter NAME = "",
    parameter BYTES = 1,
    parameter SIZE = 1
) (
    input clk, reset, valid, ready, last,
    input [BYTES-1:0] tkeep
);
  wire [BYTES-1:0] above = tkeep + 1'b1;
  wire gapless = (tkeep & above) == 0;

  always @(posedge clk)
    if (valid && ready && !reset && !(&tkeep)) begin
      `NEVER(tkeep == 0, "TKEEP keeps no byte")
      `NEVER(!gapless, "TKEEP has a gap")
      `NEVER(gapless && $countones(tkeep) % SIZE != 0, "TKEEP keeps part of an element")
      `NEVER(gapless && tkeep != 0 && !last, "TKEEP is short before TLAST")
    end
endmodule

// The same on Avalon-ST, where `empty` counts the bytes that are not in use.
module ipgen_empty_monitor #(
    parameter NAME = "",
    parameter BYTES = 2,
    parameter SIZE = 1
) (
    input clk, reset, valid, ready, last,
    input [$clog2(BYTES)-1:0] empty
);
  always @(posedge clk)
    if (valid && ready && !reset && empty != 0) begin
      `NEVER(empty >= BYTES, "empty leaves no byte")
      `NEVER(empty % SIZE != 0, "empty leaves part of an element")
      `NEVER(!last, "empty is not 0 before endofpacket")
    end
endmodule

// AXI4's AR or AW channel. ipgen's ports promise aligned, full-width, incrementing bursts.
module ipgen_axi_request_monitor #(
    parameter NAME = "",
    parameter BYTES = 4,
    parameter ADDRESS_WIDTH = 64,
    parameter MAX_BURST = 16
) (
    input clk, reset, valid, ready,
    input [ADDRESS_WIDTH-1:0] address,
    input [7:0] length,
    input [2:0] size,
    input [1:0] burst,
    input [16:0] attributes
);
  ipgen_channel_monitor #(NAME, ADDRESS_WIDTH + 30) channel (
      clk, reset, valid, ready, {address, length, size, burst, attributes}
  );

  wire active = !reset && valid;

  always @(posedge clk)
    if (active) begin
      `NEVER(burst != 2'b01, "the burst is not INCR")
      `NEVER(1 << size != BYTES, "the size is not the width of the bus")
      `NEVER(address[11:0] % BYTES != 0, "the address is not aligned")
      `NEVER(length >= MAX_BURST, "the burst is longer than max_burst")
      `NEVER(address[11:0] + (length + 1) * BYTES > 4096, "the burst crosses a 4 KiB boundary")
    end
endmodule

module ipgen_axi_monitor #(
    parameter NAME = "",
    parameter WIDTH = 32,
    parameter ADDRESS_WIDTH = 64,
    parameter MAX_BURST = 16
) (
    input clk, reset,
    input awvalid, awready, awid, awlock, wvalid, wready, wlast, bvalid, bready, bid,
    input arvalid, arready, arid, arlock, rvalid, rready, rid, rlast,
    input [ADDRESS_WIDTH-1:0] awaddr, araddr,
    input [7:0] awlen, arlen,
    input [2:0] awsize, arsize, awprot, arprot,
    input [1:0] awburst, arburst, bresp, rresp,
    input [3:0] awcache, arcache, awqos, arqos, awregion, arregion,
    input [WIDTH-1:0] wdata, rdata,
    input [WIDTH/8-1:0] wstrb
);
  ipgen_axi_request_monitor #({NAME, " AW"}, WIDTH / 8, ADDRESS_WIDTH, MAX_BURST) aw (
      clk, reset, awvalid, awready, awaddr, awlen, awsize, awburst, {awid, awlock, awcache, awprot, awqos, awregion}
  );
  ipgen_axi_request_monitor #({NAME, " AR"}, WIDTH / 8, ADDRESS_WIDTH, MAX_BURST) ar (
      clk, reset, arvalid, arready, araddr, arlen, arsize, arburst, {arid, arlock, arcache, arprot, arqos, arregion}
  );
  ipgen_channel_monitor #({NAME, " W"}, WIDTH + WIDTH / 8 + 1) w (clk, reset, wvalid, wready, {wdata, wstrb, wlast});
  ipgen_channel_monitor #({NAME, " B"}, 3) b (clk, reset, bvalid, bready, {bid, bresp});
  ipgen_channel_monitor #({NAME, " R"}, WIDTH + 4) r (clk, reset, rvalid, rready, {rdata, rid, rresp, rlast});

  // A burst's length, from whichever of its address and its last beat came first.
  integer announced[$], sent[$];
  integer beats = 0;

  wire active = reset || awvalid && awready || wvalid && wready;

  always @(posedge clk)
    if (active)
      if (reset) begin
        announced.delete();
        sent.delete();
        beats = 0;
      end else begin
        if (awvalid && awready) announced.push_back(awlen + 1);
        if (wvalid && wready) begin
          beats++;
          if (wlast) begin
            sent.push_back(beats);
            beats = 0;
          end
        end
        if (announced.size() != 0)
          if (sent.size() != 0) begin
            `NEVER(announced[0] != sent[0], "WLAST does not match AWLEN")
            announced.delete(0);
            sent.delete(0);
          end else `NEVER(beats >= announced[0], "WLAST is missing")
      end
endmodule

module ipgen_axi_lite_monitor #(
    parameter NAME = "",
    parameter ADDRESS_WIDTH = 12
) (
    input clk, reset,
    input awvalid, awready, wvalid, wready, bvalid, bready, arvalid, arready, rvalid, rready,
    input [ADDRESS_WIDTH-1:0] awaddr, araddr,
    input [31:0] wdata, rdata,
    input [3:0] wstrb,
    input [1:0] bresp, rresp
);
  ipgen_channel_monitor #({NAME, " AW"}, ADDRESS_WIDTH) aw (clk, reset, awvalid, awready, awaddr);
  ipgen_channel_monitor #({NAME, " W"}, 36) w (clk, reset, wvalid, wready, {wdata, wstrb});
  ipgen_channel_monitor #({NAME, " B"}, 2) b (clk, reset, bvalid, bready, bresp);
  ipgen_channel_monitor #({NAME, " AR"}, ADDRESS_WIDTH) ar (clk, reset, arvalid, arready, araddr);
  ipgen_channel_monitor #({NAME, " R"}, 34) r (clk, reset, rvalid, rready, {rdata, rresp});

  integer addresses = 0, words = 0, reads = 0;  // taken and not yet answered

  wire active = reset || awvalid || wvalid || bvalid || arvalid || rvalid;

  always @(posedge clk)
    if (active)
      if (reset) begin
        `NEVER(awready || wready || arready, "ready is high in reset")
        {addresses, words, reads} = 0;
      end else begin
        `NEVER(bvalid && (addresses == 0 || words == 0), "a write response came before its address and data")
        `NEVER(rvalid && reads == 0, "read data came before its address")
        `NEVER(bvalid && bresp != 0 || rvalid && rresp != 0, "the response is not OKAY")
        addresses += (awvalid && awready) - (bvalid && bready);
        words += (wvalid && wready) - (bvalid && bready);
        reads += (arvalid && arready) - (rvalid && rready);
      end
endmodule

module ipgen_avalon_monitor #(
    parameter NAME = "",
    parameter WIDTH = 32,
    parameter ADDRESS_WIDTH = 64,
    parameter MAX_BURST = 1,
    parameter ALLOWANCE = 0,
    parameter ALIGNMENT = 1,  // 1 where addresses count words
    parameter CONTIGUOUS = 0  // the rules of a PCIe bridge to host memory
) (
    input clk, reset, read, write, waitrequest, readdatavalid,
    input [ADDRESS_WIDTH-1:0] address,
    input [$clog2(MAX_BURST):0] burstcount,
    input [WIDTH-1:0] writedata, readdata,
    input [WIDTH/8-1:0] byteenable
);
  localparam COMMAND_WIDTH = 2 + ADDRESS_WIDTH + $clog2(MAX_BURST) + 1 + WIDTH / 8 + WIDTH;

  reg was_reset = 0, stalled = 0;
  reg [COMMAND_WIDTH-1:0] offer;
  reg [WIDTH/8-1:0] run_starts;
  integer beats_to_write = 0, beats_to_read = 0;
  integer overrun = 0;  // commands since waitrequest rose

  wire [COMMAND_WIDTH-1:0] command = {read, write, address, burstcount, byteenable, write ? writedata : {WIDTH{1'b0}}};
  wire unknown = `UNKNOWN({read, write, waitrequest, readdatavalid});
  wire active = reset || was_reset || stalled || overrun != 0 || unknown || read || write || readdatavalid;

  always @(posedge clk)
    if (active) begin
      if (was_reset) `NEVER({read, write} !== 0, "read or write is not low in reset")
      if (reset) {beats_to_write, beats_to_read, overrun} = 0;
      else begin
        `NEVER(unknown, "read, write, waitrequest or readdatavalid is unknown")
        if (stalled) `NEVER(command !== offer, "the command changed under waitrequest")
        if (readdatavalid) check_answer();
        if (read || write) check_command();
        if (!waitrequest) overrun = 0;
      end
      was_reset <= reset;
      stalled <= ALLOWANCE == 0 && !reset && (read || write) && waitrequest;
      if (waitrequest) offer <= command;
    end

  task check_answer;
    `NEVER(beats_to_read == 0, "readdatavalid came without a read")
    `NEVER(`UNKNOWN(readdata), "readdata has unknown bits")
    beats_to_read--;
  endtask

  task check_command;
    if (write) `NEVER(`UNKNOWN({byteenable, writedata}), "byteenable or writedata has unknown bits")
    if (write && CONTIGUOUS) begin
      run_starts = byteenable & ~(byteenable << 1);
      `NEVER(run_starts == 0 || (run_starts & run_starts - 1'b1) != 0, "a write's byte enables are not one run")
      `NEVER((beats_to_write != 0 || burstcount > 1) && !(&byteenable), "a write burst has a partial word")
    end
    if (read) begin
      `NEVER(write, "read and write are both high")
      `NEVER(beats_to_write != 0, "a read came inside a write burst")
      `NEVER(&byteenable !== 1, "a read does not enable every byte")
    end
    if (beats_to_write == 0) begin
      `NEVER(`UNKNOWN({address, burstcount}), "address or burstcount has unknown bits")
      `NEVER(address[7:0] % ALIGNMENT != 0, "the address is not aligned")
      `NEVER(burstcount == 0 || burstcount > MAX_BURST, "burstcount is 0 or above max_burst")
    end
    if (ALLOWANCE != 0 && waitrequest) begin
      overrun++;
      `NEVER(overrun > ALLOWANCE, "more commands than waitrequest_allowance came under waitrequest")
    end
    if (ALLOWANCE != 0 || !waitrequest)
      if (read) beats_to_read += burstcount;
      else beats_to_write = (beats_to_write == 0 ? burstcount : beats_to_write) - 1;
  endtask
endmodule
