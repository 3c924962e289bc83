"""The fixed part of each kernel's register map. Offsets are bytes from the kernel's base; flags are masks."""

# Both maps. Set when a memory answers with an error during a call, and cleared by the next start that finds the
# kernel idle. Neither vendor uses this bit of the status register.
BUS_ERROR = 1 << 10


class Axi:
    """The `ap_ctrl_hs` map of Vitis HLS, in 32-bit words."""

    WORD_BITS = 32

    CONTROL = 0x00
    GLOBAL_INTERRUPT_ENABLE = 0x04
    INTERRUPT_ENABLE = 0x08
    INTERRUPT_STATUS = 0x0C  # writing 1 to a bit toggles it
    ARGUMENTS = 0x10

    # In CONTROL.
    START = 1 << 0  # stays set until the call ends
    DONE = 1 << 1  # reading clears it
    IDLE = 1 << 2
    READY = 1 << 3  # reading clears it
    AUTO_RESTART = 1 << 7
    INTERRUPT = 1 << 9

    # In INTERRUPT_ENABLE and INTERRUPT_STATUS.
    ON_DONE = 1 << 0
    ON_READY = 1 << 1


class Avalon:
    """Version 5 of the map of oneAPI IP authoring, in 64-bit words."""

    WORD_BITS = 64

    STATUS = 0x00
    START = 0x08  # write 1
    FINISH_COUNT = 0x30  # calls that ended since the last read; reading clears it, with DONE and the interrupt
    ARGUMENTS = 0x80

    # In STATUS.
    DONE = 1 << 1
    BUSY = 1 << 2  # a start is waiting for the running call to end
    RUNNING = 1 << 15
    VERSION = 5 << 16

    FINISH_COUNT_BITS = 4  # the count stops at its largest value
