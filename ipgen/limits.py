"""The sizes past which input is refused. They are set well above what real designs need."""

MAX_OPERATIONS = 100_000  # in one kernel, after inlining and unrolling
MAX_UNROLL = 4096  # copies of one loop's body
MAX_ON_CHIP_BYTES = 64 << 20  # in one array or table
