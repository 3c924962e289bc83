// What a DRAM or a PCIe link adds to a memory's latency, whatever the bus. It only keeps time, and holds no data.
// Bursts are served in the order of their arrival, so all of one's times are known at once. Its tasks speak in cycles.
module ipgen_timing #(
    parameter KIND = "",  // "dram", "pcie", or neither
    parameter BYTES = 4
);
  reg enabled `HOST = 0;
  reg [63:0] ticks `HOST = 1;  // in a cycle. The models keep time in these, since their clocks need not be the IP's
  reg [63:0] queue_bursts `HOST = 1;  // that may wait at the port, of reads and of writes
  reg cut_through `HOST = 0;  // a write begins with its address, as the port supplies data at least as fast as it goes

  ipgen_dram dram ();
  ipgen_pcie #(BYTES) pcie ();

  reg [63:0] reads[$], writes[$];  // the cycle in which each waiting burst will have left the port
  reg [64+64+64-1:0] begun[$];  // writes whose data is still to come: address, beats, and the cycle of their last word
  reg [63:0] left_port, delay, start, length, finish;

  wire on = KIND != "" && enabled;

  // What has been asked for keeps its time on the DRAM or the link.
  task reset;
    reads.delete();
    writes.delete();
    begun.delete();
  endtask

  // Each word of a burst in turn. It comes in the cycle `due`.
  task read(input [63:0] address, input first, last, input [63:0] latency, output [63:0] due);
    if (KIND == "dram") dram.serve(0, address, arrival(), left_port, delay);
    if (KIND == "pcie") pcie.read(address, first, last, arrival(), latency * ticks, left_port, delay);
    if (last) reads.push_back(left_port / ticks);
    due = `BENCH.cycle + latency + delay / ticks;
  endtask

  task begin_write(input [63:0] address, input [63:0] beats);
    finish = 0;
    if (cut_through) send(address, beats);
    begun.push_back({address, beats, finish});
  endtask

  // The oldest write that has begun now has all its data. It lands in the cycle `due`.
  task end_write(input [63:0] latency, output [63:0] due);
    {start, length, finish} = begun.pop_front();
    if (!cut_through) send(start, length);
    due = `LATER(finish, `BENCH.cycle) + latency;
  endtask

  // Whether the port can take another burst in the next cycle.
  task look_for_room(output for_read, for_write);
    reg gone;
    do begin
      gone = 0;
      if (reads.size() != 0) gone = reads[0] <= `BENCH.cycle + 1;
      if (gone) reads.delete(0);
    end while (gone);
    do begin
      gone = 0;
      if (writes.size() != 0) gone = writes[0] <= `BENCH.cycle + 1;
      if (gone) writes.delete(0);
    end while (gone);
    for_read  = reads.size() < queue_bursts;
    for_write = writes.size() < queue_bursts;
  endtask

  task send(input [63:0] address, input [63:0] beats);
    for (int beat = 0; beat < beats; beat++) begin
      if (KIND == "dram") dram.serve(1, address + beat * BYTES, arrival(), left_port, delay);
      if (KIND == "pcie") pcie.write(address + beat * BYTES, beat == 0, arrival(), left_port, delay);
    end
    writes.push_back(left_port / ticks);
    finish = `BENCH.cycle + delay / ticks;
  endtask

  function [63:0] arrival();
    arrival = (`BENCH.cycle + 1) * ticks;
  endfunction
endmodule
