// An Avalon-MM memory. It obeys commands in order, one a cycle, and answers a read `latency` cycles later.
module ipgen_avalon_memory #(
    parameter NAME = "",
    parameter WIDTH = 32,
    parameter ADDRESS_WIDTH = 64,
    parameter MAX_BURST = 16,
    parameter WINDOWS = 1,
    parameter ALLOWANCE = 0  // above 0, every command counts, whatever waitrequest says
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
    output reg [WIDTH-1:0] readdata = 0
);
  localparam BYTES = WIDTH / 8;

  reg [63:0] latency `HOST = 1;
  reg one_burst `HOST = 0;  // take no command until the last read has been answered
  reg [63:0] read_bursts `HOST = 0, read_beats `HOST = 0, write_bursts `HOST = 0, write_beats `HOST = 0;
  reg [63:0] stall_cycles `HOST = 0;  // with work offered or under way, and no beat

  wire [4:0] pause;
  ipgen_stalls stalls (clk, pause);
  ipgen_space #(NAME, WIDTH, WINDOWS) space ();
  ipgen_avalon_monitor #(NAME, WIDTH, ADDRESS_WIDTH, MAX_BURST, ALLOWANCE, BYTES) monitor (.*);

  reg [64+WIDTH-1:0] answers[$];  // read beats: when due, data
  integer beats_to_write = 0;

  reg [63:0] now, due, read_address, write_address;
  reg [WIDTH-1:0] word;
  reg settled = 0;  // the outputs will not change until the IP asks for something

  wire taken = ALLOWANCE != 0 || !waitrequest;
  wire busy = read || write || readdatavalid;
  wire active = reset || busy || !settled;

  always @(posedge clk)
    if (active) begin
      now = `BENCH.cycle;
      if (reset) begin
        answers.delete();
        beats_to_write = 0;
        {waitrequest, readdatavalid, settled} <= 3'b100;
      end else begin
        if (busy || answers.size() != 0) note_work();
        if (read && taken) take_read();
        if (write && taken) take_write();
        answer_read();
        waitrequest <= pause[0] || one_burst && answers.size() != 0;
        settled <= answers.size() == 0 && stalls.chance == 0;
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
    repeat (burstcount) begin
      space.read(read_address, word);
      answers.push_back({due, word});
      read_address += BYTES;
    end
  endtask

  task take_write;
    if (beats_to_write == 0) begin
      write_bursts++;
      write_address  = address;
      beats_to_write = burstcount;
    end
    space.write(write_address, writedata, byteenable);
    write_beats++;
    write_address += BYTES;
    beats_to_write--;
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
