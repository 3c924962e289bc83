// An AXI4 memory. It takes a request a cycle, any number of them, and answers each `latency` cycles later.
// A write's data lands only with its response, so a read may overtake it.
// A DRAM or a PCIe link behind it (`timing`) makes the answers later, and holds requests off.
module ipgen_axi_memory #(
    parameter NAME = "",
    parameter WIDTH = 32,
    parameter ADDRESS_WIDTH = 64,
    parameter MAX_BURST = 16,
    parameter WINDOWS = 1,
    parameter TIMING = ""
) (
    input clk, reset,
    input in_use,  // whether a kernel with an argument here is running
    input awvalid, awid, awlock, wvalid, wlast, bready, arvalid, arid, arlock, rready,
    input [ADDRESS_WIDTH-1:0] awaddr, araddr,
    input [7:0] awlen, arlen,
    input [2:0] awsize, arsize, awprot, arprot,
    input [1:0] awburst, arburst,
    input [3:0] awcache, arcache, awqos, arqos, awregion, arregion,
    input [WIDTH-1:0] wdata,
    input [WIDTH/8-1:0] wstrb,
    output reg awready = 0,
    output reg wready = 0,
    output reg bvalid = 0,
    output reg bid = 0,
    output reg arready = 0,
    output reg rvalid = 0,
    output reg rid = 0,
    output reg rlast = 0,
    output reg [1:0] bresp = 0,
    output reg [1:0] rresp = 0,
    output reg [WIDTH-1:0] rdata = 0
);
  localparam BYTES = WIDTH / 8;
  localparam [1:0] OKAY = 0, SLVERR = 2;

  reg [63:0] latency `HOST = 1, write_latency `HOST = 1;
  reg one_burst `HOST = 0;  // serve one burst at a time, be it a read or a write
  reg address_first `HOST = 0;  // take a write's data only after its address
  reg data_first `HOST = 0;  // take a write's address only after all its data
  reg [63:0] failing_read `HOST = 0, failing_write `HOST = 0;  // which burst, from 1, is answered with an error
  reg [63:0] read_bursts `HOST = 0, read_beats `HOST = 0, write_bursts `HOST = 0, write_beats `HOST = 0;
  reg [63:0] stall_cycles `HOST = 0;  // with work offered or under way, and no beat

  wire [4:0] pause;
  ipgen_stalls stalls (clk, pause);
  ipgen_space #(NAME, WIDTH, WINDOWS) space ();
  ipgen_timing #(TIMING, BYTES) timing ();
  ipgen_axi_monitor #(NAME, WIDTH, ADDRESS_WIDTH, MAX_BURST) monitor (.*);

  reg [64+64+WIDTH+2:0] answers[$];  // read beats: when due, address, data, ID, failed, last
  reg [64+8+1:0] addresses[$];  // write bursts: address, length, ID, failed
  reg [WIDTH+BYTES-1:0] beats[$];  // their data and strobes
  reg [63:0] responses[$];  // when each complete write is due
  integer addresses_ahead = 0;  // write addresses taken, less whole bursts of data taken
  integer under_way = 0;  // read beats and write responses that the IP has still to take

  reg [63:0] now, due, address;
  reg [WIDTH-1:0] word;
  reg [BYTES-1:0] strobes;
  reg [7:0] length;
  reg id, failed, last, idle;
  reg read_room = 1, write_room = 1;
  reg settled = 0;  // the outputs will not change until the IP asks for something

  wire offered = arvalid || awvalid || wvalid;
  wire active = reset || offered || !settled;

  always @(posedge clk)
    if (active) begin
      now = `BENCH.cycle;
      if (reset) begin
        answers.delete();
        addresses.delete();
        beats.delete();
        responses.delete();
        timing.reset();
        addresses_ahead = 0;
        under_way = 0;
        {arready, awready, wready, rvalid, bvalid, settled} <= 0;
      end else begin
        if (offered || under_way != 0) note_work();
        if (arvalid && arready) take_read();
        if (awvalid && awready) take_address();
        if (wvalid && wready) take_beat();
        if (under_way != 0) begin
          if (!rvalid || rready) answer_read();
          if (!bvalid || bready) answer_write();
        end
        if (timing.on) timing.look_for_room(read_room, write_room);
        if (one_burst) grant_one_burst();
        else begin
          arready <= !pause[0] && read_room;
          awready <= !pause[1] && write_room && (!data_first || addresses_ahead < 0);
          wready  <= !pause[2] && (!address_first || addresses_ahead > 0);
        end
        settled <= under_way == 0 && !offered && stalls.chance == 0 && read_room && write_room;
      end
    end

  task note_work;
    `NEVER(!in_use, "a transfer is outstanding while no kernel that uses the port is running")
    if (!(rvalid && rready || wvalid && wready)) stall_cycles++;
    if (offered || (rvalid ? rready : bvalid ? bready : 1'b1)) `BENCH.moved_at <= now;
  endtask

  task take_read;
    read_bursts++;
    under_way += arlen + 1;
    address = araddr;
    due = now + latency;
    for (int beat = 0; beat <= arlen; beat++) begin
      space.read(address, word);
      if (timing.on) timing.read(address, beat == 0, beat == arlen, latency, due);
      answers.push_back({due, address, word, arid, read_bursts == failing_read, beat == arlen});
      address += BYTES;
    end
  endtask

  task take_address;
    write_bursts++;
    address = awaddr;
    addresses.push_back({address, awlen, awid, write_bursts == failing_write});
    if (timing.on) timing.begin_write(address, awlen + 1);
    if (addresses_ahead < 0) complete_write();
    addresses_ahead++;
  endtask

  task take_beat;
    write_beats++;
    beats.push_back({wdata, wstrb});
    if (wlast) begin
      if (addresses_ahead > 0) complete_write();
      addresses_ahead--;
    end
  endtask

  task complete_write;
    due = now + write_latency;
    if (timing.on) timing.end_write(write_latency, due);
    responses.push_back(due);
    under_way++;
  endtask

  task answer_read;
    if (rvalid) begin
      read_beats++;
      under_way--;
      rvalid <= 0;
      rdata  <= ~rdata;  // so that an IP cannot count on it
    end
    if (answers.size() != 0 && !pause[3]) begin
      {due, address, word, id, failed, last} = answers[0];
      if (due <= now + 1) begin
        answers.delete(0);
        // A memory may look as late as this, and then a write may have overtaken the read.
        if (pause[0]) space.read(address, word);
        {rvalid, rdata, rid, rresp, rlast} <= {1'b1, word, id, failed ? SLVERR : OKAY, last};
      end
    end
  endtask

  task answer_write;
    if (bvalid) begin
      under_way--;
      bvalid <= 0;
    end
    if (responses.size() != 0 && !pause[4])
      if (responses[0] <= now + 1) begin
        due = responses.pop_front();
        {address, length, id, failed} = addresses.pop_front();
        for (int beat = 0; beat <= length && beats.size() != 0; beat++) begin
          {word, strobes} = beats.pop_front();
          space.write(address, word, strobes);
          address += BYTES;
        end
        {bvalid, bid, bresp} <= {1'b1, id, failed ? SLVERR : OKAY};
      end
  endtask

  // Reads and writes take turns when both wait.
  task grant_one_burst;
    idle = under_way == 0 && addresses_ahead == 0 && !arready && !awready && !pause[0];
    arready <= idle && arvalid && (!awvalid || read_bursts[0] == write_bursts[0]);
    awready <= idle && awvalid && (!arvalid || read_bursts[0] != write_bursts[0]);
    wready  <= addresses_ahead > 0 && !pause[2];
  endtask
endmodule
