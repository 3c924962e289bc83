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

  ipgen_store #(WIDTH) store ();

  integer n;
  reg [63:0] offset;
  reg [BYTES-1:0] allowed;
  reg [WIDTH-1:0] merged;

  task read(input [63:0] address, output [WIDTH-1:0] word);
    n = 0;
    while (n < WINDOWS && (address > last[n] || address + (BYTES - 1) < first[n])) n++;
    if (n < WINDOWS) store.load(address + to_store[n], word);
    else begin
      word = 0;
      `FAULT(("fault: read %0s: %0d", NAME, address))
    end
  endtask

  task write(input [63:0] address, input [WIDTH-1:0] word, input [BYTES-1:0] enables);
    allowed = 0;
    for (n = 0; n < WINDOWS && (enables & ~allowed) != 0; n++)
      if (writable[n] != 0)
        if (address <= last[n] && address + (BYTES - 1) >= first[n]) begin
          allowed |= (address < first[n] ? EVERY_BYTE << first[n] - address : EVERY_BYTE)
                   & ~(last[n] - address < BYTES ? EVERY_BYTE << last[n] - address + 1 : {BYTES{1'b0}});
          offset = address + to_store[n];
        end
    if ((enables & ~allowed) != 0) begin
      n = 0;
      while (!enables[n] || allowed[n]) n++;
      `FAULT(("fault: write %0s: %0d", NAME, address + n))
    end else if (enables == EVERY_BYTE) store.save(offset, word);
    else if (enables != 0) begin
      store.load(offset, merged);
      for (n = 0; n < BYTES; n++) if (enables[n]) merged[8*n+:8] = word[8*n+:8];
      store.save(offset, merged);
    end
  endtask
endmodule
