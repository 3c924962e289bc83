// What a memory port may reach: one window for each array argument, open while its kernel runs.
module ipgen_space #(
    parameter NAME = "",
    parameter WIDTH = 32,
    parameter WINDOWS = 1
);
  localparam BYTES = WIDTH / 8;
  localparam [BYTES-1:0] EVERY_BYTE = ~0;

  reg [63:0] first[0:WINDOWS-1] `HOST;  // bus addresses, both included
  reg [63:0] last[0:WINDOWS-1] `HOST;
  reg [63:0] to_store[0:WINDOWS-1] `HOST;  // added to an address, it gives the offset in the store
  reg [63:0] writable[0:WINDOWS-1] `HOST;

  // One bank of an interleaved memory holds every so-manyth stripe of the addresses that the windows have.
  reg [63:0] bank_base `HOST = 0, first_stripe `HOST = 0, stripe_bytes `HOST = 0, banks `HOST = 0;

  function [63:0] in_memory(input [63:0] on_bus);
    if (banks == 0) in_memory = on_bus;
    else in_memory = first_stripe + (on_bus - bank_base) / stripe_bytes * stripe_bytes * banks
                   + (on_bus - bank_base) % stripe_bytes;
  endfunction

  ipgen_store #(WIDTH) store ();

  integer n, lane;
  reg [63:0] address;
  reg [BYTES-1:0] left, taken;  // of the word's bytes: those still to be served, and those that window n serves
  reg [WIDTH-1:0] stored;

  // Allocations may share a bus word while they lie apart in the store, so each byte goes by its own window.
  function [BYTES-1:0] bytes_within(input [63:0] low, input [63:0] high);
    bytes_within = (address < low ? EVERY_BYTE << low - address : EVERY_BYTE)
                 & ~(high - address < BYTES ? EVERY_BYTE << high - address + 1 : {BYTES{1'b0}});
  endfunction

  // Bytes that are in no window are whatever lies beside the first window in the store.
  task read(input [63:0] on_bus, output [WIDTH-1:0] word);
    address = in_memory(on_bus);
    n = 0;
    while (n < WINDOWS && (address > last[n] || address + (BYTES - 1) < first[n])) n++;
    if (n == WINDOWS) begin
      word = 0;
      `FAULT(("fault: read %0s: %0d", NAME, address))
    end else begin
      store.load(address + to_store[n], word);
      if (address < first[n] || address + (BYTES - 1) > last[n])
        for (n = n + 1; n < WINDOWS; n++)
          if (address <= last[n] && address + (BYTES - 1) >= first[n]) begin
            taken = bytes_within(first[n], last[n]);
            store.load(address + to_store[n], stored);
            for (lane = 0; lane < BYTES; lane++) if (taken[lane]) word[8*lane+:8] = stored[8*lane+:8];
          end
    end
  endtask

  task write(input [63:0] on_bus, input [WIDTH-1:0] word, input [BYTES-1:0] enables);
    address = in_memory(on_bus);
    left = enables;
    for (n = 0; n < WINDOWS && left != 0; n++)
      if (writable[n] != 0)
        if (address <= last[n] && address + (BYTES - 1) >= first[n]) begin
          taken = left & bytes_within(first[n], last[n]);
          left &= ~taken;
          if (taken == EVERY_BYTE) store.save(address + to_store[n], word);
          else if (taken != 0) begin
            store.load(address + to_store[n], stored);
            for (lane = 0; lane < BYTES; lane++) if (taken[lane]) stored[8*lane+:8] = word[8*lane+:8];
            store.save(address + to_store[n], stored);
          end
        end
    if (left != 0) begin
      lane = 0;
      while (!left[lane]) lane++;
      `FAULT(("fault: write %0s: %0d", NAME, address + lane))
    end
  endtask
endmodule
