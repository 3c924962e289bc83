`timescale 1ps / 1ps
/*verilator tracing_off*/

// The parts of the bench share a few variables of its top module. Each part does next to nothing in a cycle in which
// its bus is idle, because an event-driven simulator pays for every statement.
`define BENCH ipgen_bench

// Marks a variable that the host reads or sets, which it does only while the clock is low.
`define HOST /*verilator public_flat_rw*/

// Stops the run. The host finds the message in the simulator's log.
`define FAULT(arguments) \
  begin \
    if (!`BENCH.faulted) $display arguments; \
    $fflush; \
    `BENCH.faulted <= 1; \
  end

// A protocol rule, in a module that has the parameter NAME.
`define NEVER(condition, message) \
  if (condition) `FAULT(("fault: protocol %0s: %0s", NAME, message))

`define LATER(a, b) ((a) > (b) ? (a) : (b))

`define UNKNOWN(value) ((^(value)) === 1'bx)
