// An Avalon-MM memory. It obeys commands in order, one a cycle, and answers a read `latency` cycles later.
// With WRITE_ACK a burst lands only `write_latency` cycles after its last beat, so a read may overtake it. As in the
// Open FPGA Stack's shells, `writeack` then pulses once for each of its words.
// A DRAM or a PCIe link behind it (`timing`) makes the answers later, and holds commands off.
module ipgen_avalon_memory #(
    parameter NAME = "",
    parameter WIDTH = 32,
    parameter ADDRESS_WIDTH = 64,
    parameter MAX_BURST = 16,
    parameter WINDOWS = 1,
    parameter ALLOWANCE = 0,  // above 0, every command counts, whatever waitrequest says
    parameter CONTIGUOUS = 0,
    parameter WRITE_ACK = 0,
    parameter TIMING = ""
) (
    input clk, reset,
    input in_use,  // whether a kernel with an argument here is running
    input read, write,
    input [ADDRESS_WIDTH-1:0] address,
    input [$clog2(MAX_BURST):0] burstcount,
    input [WIDTH-1:0] writedata,
    input [WIDTH/8-1:0] byteenable,
    output reg waitrequest = 1,
    output reg readdatavalid = 0,
    output reg writeack = 0,
    output reg [WIDTH-1:0] readdata = 0
);
  localparam BYTES = WIDTH / 8;

  reg [63:0] latency `HOST = 1, write_latency `HOST = 1;
  reg one_burst `HOST = 0;  // take no command until the last one has been answered
  reg [63:0] read_bursts `HOST = 0, read_beats `HOST = 0, write_bursts `HOST = 0, write_beats `HOST = 0;
  reg [63:0] stall_cycles `HOST = 0;  // with work offered or under way, and no beat

  wire [4:0] pause;
  ipgen_stalls stalls (clk, pause);
  ipgen_space #(NAME, WIDTH, WINDOWS) space ();
  ipgen_timing #(TIMING, BYTES) timing ();
  ipgen_avalon_monitor #(NAME, WIDTH, ADDRESS_WIDTH, MAX_BURST, ALLOWANCE, BYTES, CONTIGUOUS) monitor (.*);

  reg [64+WIDTH-1:0] answers[$];  // read beats: when due, data
  reg [64+WIDTH+BYTES-1:0] posted[$];  // write beats that have not landed: address, data, byte enables
  reg [63:0] landings[$];  // when each of them is due, once its burst is complete
  integer beats_to_write = 0;

  reg [63:0] now, due, read_address, write_address, landing_address;
  reg [BYTES-1:0] enables;
  reg [WIDTH-1:0] word;
  reg read_room, write_room, full = 0;
  reg settled = 0;  // the outputs will not change until the IP asks for something

  wire taken = ALLOWANCE != 0 || !waitrequest;
  wire busy = read || write || readdatavalid || writeack;
  wire active = reset || busy || !settled;

  always @(posedge clk)
    if (active) begin
      now = `BENCH.cycle;
      if (reset) begin
        answers.delete();
        posted.delete();
        landings.delete();
        timing.reset();
        beats_to_write = 0;
        {waitrequest, readdatavalid, writeack, settled} <= 4'b1000;
      end else begin
        if (busy || answers.size() != 0 || posted.size() != 0) note_work();
        if (read && taken) take_read();
        if (write && taken) take_write();
        answer_read();
        if (WRITE_ACK) land_write();
        if (timing.on) begin
          timing.look_for_room(read_room, write_room);
          full = !(read_room && write_room) && beats_to_write == 0;
        end
        waitrequest <= pause[0] || full || one_burst && (answers.size() != 0 || landings.size() != 0);
        settled <= answers.size() == 0 && posted.size() == 0 && stalls.chance == 0 && !full;
      end
    end

  task note_work;
    `NEVER(!in_use, "a transfer is outstanding while no kernel that uses the port is running")
    if (!(readdatavalid || write && taken)) stall_cycles++;
    `BENCH.moved_at <= now;
  endtask

  task take_read;
    read_bursts++;
    read_address = address;
    due = now + latency;
    for (int beat = 1; beat <= burstcount; beat++) begin
      space.read(read_address, word);
      if (timing.on) timing.read(read_address, beat == 1, beat == burstcount, latency, due);
      answers.push_back({due, word});
      read_address += BYTES;
    end
  endtask

  task take_write;
    if (beats_to_write == 0) begin
      write_bursts++;
      write_address  = address;
      beats_to_write = burstcount;
      if (timing.on) timing.begin_write(write_address, burstcount);
    end
    if (WRITE_ACK) posted.push_back({write_address, writedata, byteenable});
    else space.write(write_address, writedata, byteenable);
    write_beats++;
    write_address += BYTES;
    beats_to_write--;
    if (beats_to_write == 0) begin
      due = now + write_latency;
      if (timing.on) timing.end_write(write_latency, due);
      while (landings.size() < posted.size()) landings.push_back(due);
    end
  endtask

  task land_write;
    writeack <= 0;
    if (landings.size() != 0 && !pause[2])
      if (landings[0] <= now + 1) begin
        due = landings.pop_front();
        {landing_address, word, enables} = posted.pop_front();
        space.write(landing_address, word, enables);
        writeack <= 1;
      end
  endtask

  task answer_read;
    if (readdatavalid) begin
      read_beats++;
      readdatavalid <= 0;
      readdata <= ~readdata;  // so that an IP cannot count on it
    end
    if (answers.size() != 0 && !pause[1]) begin
      {due, word} = answers[0];
      if (due <= now + 1) begin
        answers.delete(0);
        {readdatavalid, readdata} <= {1'b1, word};
      end
    end
  endtask
endmodule
