// When each word crosses a PCIe link, which carries packets both ways at once. All times are in ticks.
// A burst is cut into requests, and those into packets, at multiples of their sizes. A read holds a tag from its
// request until its last word has come. A write needs none.
module ipgen_pcie #(
    parameter BYTES = 4
);
  reg [63:0] payload_bytes `HOST = 128, request_bytes `HOST = 128, tags `HOST = 1;
  reg [63:0] word_time `HOST = 1, header_time `HOST = 0;

  reg [63:0] packets `HOST = 0, packets_time `HOST = 0;  // the headers' share of the link, both ways together
  reg [63:0] tag_waits `HOST = 0, tag_waits_time `HOST = 0;  // in which some read had no tag

  reg [63:0] held[$];  // when the tag of each of the latest requests is free again
  reg [63:0] outward_free = 0, inward_free = 0;  // the second is `latency` early, so it compares with the requests
  reg [63:0] asked = 0, freed;

  // `left_port` is when the word is asked for, and `delay` is how much more than `latency` it takes.
  task read(input [63:0] address, input first, last, input [63:0] arrival, latency, output [63:0] left_port, delay);
    if (first || address % request_bytes == 0) request(arrival);
    inward_free = `LATER(inward_free, asked);
    if (first || address % request_bytes == 0 || address % payload_bytes == 0) add_header(inward_free);
    inward_free += word_time;
    if (last || (address + BYTES) % request_bytes == 0) held.push_back(inward_free + latency);
    left_port = asked;
    delay = inward_free - arrival;
  endtask

  task write(input [63:0] address, input first, input [63:0] arrival, output [63:0] left_port, delay);
    outward_free = `LATER(outward_free, arrival);
    if (first || address % payload_bytes == 0) add_header(outward_free);
    outward_free += word_time;
    left_port = outward_free;
    delay = outward_free - arrival;
  endtask

  // Its header is charged to the link at once, so that writes may pass a request that waits for a tag.
  task request(input [63:0] arrival);
    outward_free = `LATER(outward_free, arrival);
    add_header(outward_free);
    asked = `LATER(asked, outward_free);
    if (held.size() == tags) begin
      freed = held.pop_front();
      if (freed > asked) begin
        tag_waits++;
        tag_waits_time += freed - asked;
        asked = freed;
      end
    end
  endtask

  task add_header(inout [63:0] free);
    packets++;
    packets_time += header_time;
    free += header_time;
  endtask
endmodule
