// When a DRAM moves each word, if it serves them in the order of their arrival. All times are in ticks.
// An address is a row, a bank and a column, from the top down. A row stays open until another is wanted, or a refresh.
// A `serial` controller is LiteDRAM: the comments name the parts of its source that each delay stands for.
module ipgen_dram;
  localparam MOST_BANKS = 64;  // MAX_DRAM_BANKS of ipgen.limits

  reg [63:0] banks `HOST = 1, row_bytes `HOST = 1, queue_words `HOST = 1;
  reg serial `HOST = 0;
  reg [63:0] period `HOST = 1, word_time `HOST = 1, read_to_write `HOST = 0, write_to_read `HOST = 0;
  reg [63:0] t_rp `HOST = 0, t_rcd `HOST = 0, t_ras `HOST = 0, t_rfc `HOST = 0, t_refi `HOST = 1;
  reg [63:0] write_recovery `HOST = 0;  // from the end of a write until its row may close

  // What has kept the data bus idle while a word waited.
  reg [63:0] row_misses `HOST = 0, row_misses_time `HOST = 0;
  reg [63:0] bank_changes `HOST = 0, bank_changes_time `HOST = 0;
  reg [63:0] turnarounds `HOST = 0, turnarounds_time `HOST = 0;
  reg [63:0] refreshes `HOST = 0, refreshes_time `HOST = 0;

  reg [MOST_BANKS-1:0] is_open = 0;
  reg [63:0] open_row[0:MOST_BANKS-1];
  reg [63:0] closable_at[0:MOST_BANKS-1];  // of an open row
  reg [63:0] queued[$];  // when each of the latest words leaves the controller's queue
  reg [63:0] next_command = 0, bus_free = 0, recovered = 0, next_refresh = 0, refreshed = 0, last_bank = 0;
  reg writing = 0;

  reg [63:0] taken, start, bank, row, moment;  // of the word in hand

  // `left_port` is when the controller takes the word, and `delay` is how much later it moves than in an open row of
  // an idle DRAM.
  task serve(input write, input [63:0] address, input [63:0] arrival, output [63:0] left_port, output [63:0] delay);
    bank  = address / row_bytes % banks;
    row   = address / row_bytes / banks;
    taken = `LATER(arrival, next_command);
    if (queued.size() == queue_words) begin
      moment = queued.pop_front();
      taken  = `LATER(taken, moment);
    end
    start = `LATER(taken + 2 * period, bus_free);  // a bank machine's two buffers
    if (serial && bank != last_bank) change_bank();
    if (start >= next_refresh) refresh();
    if (!is_open[bank] || open_row[bank] != row) open_the_row();
    if (write != writing) turn_round();

    bus_free = start + word_time;
    if (write) recovered = bus_free + write_recovery;
    closable_at[bank] = `LATER(closable_at[bank], write ? recovered : bus_free);
    queued.push_back(bus_free);
    next_command = taken + period;
    last_bank = bank;
    left_port = taken;
    delay = start - arrival - 2 * period;
  endtask

  task wait_until(input [63:0] ready, inout [63:0] lost);
    if (ready > start) begin
      lost += ready - start;
      start = ready;
    end
  endtask

  // The crossbar locks a port to one bank until that has served it, and then the multiplexer must choose the new bank.
  task change_bank;
    bank_changes++;
    taken = `LATER(taken, bus_free);
    wait_until(taken + 3 * period, bank_changes_time);
  endtask

  // Of those that have fallen due since the last word, only the latest can still be under way.
  task refresh;
    moment = `LATER(start - start % t_refi, `LATER(bus_free, recovered));
    refreshed = moment + t_rp + t_rfc + (serial ? 4 * period : 0);  // the refresher's handshakes
    next_refresh = `LATER(start, refreshed) / t_refi * t_refi + t_refi;
    is_open = 0;
    if (serial) writing = 0;  // the multiplexer comes back ready to read
    if (refreshed > start) refreshes++;
    wait_until(refreshed, refreshes_time);
  endtask

  // Other controllers begin as soon as they have the word. LiteDRAM takes a cycle to see the miss when the word's turn
  // has come, unless it saw it coming and closed the row with the word before (auto-precharge).
  task open_the_row;
    row_misses++;
    if (!serial) moment = `LATER(taken + 2 * period, refreshed);
    else moment = is_open[bank] && taken + 2 * period <= bus_free ? start : start + period;
    if (is_open[bank]) moment = `LATER(moment, closable_at[bank]) + t_rp;
    is_open[bank] = 1;
    open_row[bank] = row;
    closable_at[bank] = moment + t_ras;
    wait_until(moment + t_rcd, row_misses_time);
  endtask

  // LiteDRAM's multiplexer begins to turn only when it sees a word whose row is open.
  task turn_round;
    turnarounds++;
    writing = !writing;
    if (serial) wait_until(start + (writing ? read_to_write : 2 * period), turnarounds_time);
    wait_until(bus_free + (writing ? read_to_write : write_to_read), turnarounds_time);
  endtask
endmodule
