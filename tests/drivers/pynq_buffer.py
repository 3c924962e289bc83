"""A model of the arrays that `pynq.allocate` gives, after PYNQ's `pynq/buffer.py` and `pl_server/xrt_device.py`."""

import ctypes

import numpy as np

LINE = 64  # bytes, on a Cortex-A53


class BufferObject:
    """XRT's contiguous memory, as the processor sees it through a write-back cache that never evicts by itself.

    If `syncs_whole`, a flush or an invalidation ignores its range, as it does from PYNQ 3.1 on.
    """

    def __init__(self, address, size, memory, syncs_whole):
        self.address, self.mapping = address, (ctypes.c_char * size)()
        self._stored, self._syncs_whole = memory[address : address + size], syncs_whole
        self._cached = np.frombuffer(self.mapping, np.uint8)[: len(self._stored)]
        self._clean = self._cached.copy()
        self.assigned = np.zeros(size, bool)  # a store makes its line dirty, even if it changes nothing

    def flush(self, offset, size):
        for line in self._lines(offset, size):
            if self.assigned[line].any() or (self._cached[line] != self._clean[line]).any():
                self._stored[line] = self._clean[line] = self._cached[line]
                self.assigned[line] = False

    def invalidate(self, offset, size):
        for line in self._lines(offset, size):
            self._cached[line] = self._clean[line] = self._stored[line]
            self.assigned[line] = False

    def _lines(self, offset, size):
        first, end = (0, len(self._stored)) if self._syncs_whole else (offset // LINE * LINE, offset + size)
        return [slice(at, at + LINE) for at in range(first, min(end, len(self._stored)), LINE)]


class Buffer(np.ndarray):
    """Its contents reach the memory only by `flush`, and come back only by `invalidate`.

    As in PYNQ, any array that NumPy derives from a buffer gets that buffer's device address plus the distance between
    their data. That is right for a view, and meaningless for a copy. Only the first array can free the memory, and it
    does so when it is collected.
    """

    def __array_finalize__(self, parent):
        self.device_address = self.bo = self.on_free = None
        if isinstance(parent, Buffer) and parent.device_address is not None:
            self.device_address = parent.device_address + self.ctypes.data - parent.ctypes.data
            self.bo = parent.bo

    def __setitem__(self, key, value):
        super().__setitem__(key, value)
        if self.bo and self.flags.c_contiguous and 0 <= self._offset <= len(self.bo.assigned) - self.nbytes:
            self.bo.assigned[self._offset :][: self.nbytes].reshape(*self.shape, self.itemsize)[key] = True

    def __del__(self):
        self.freebuffer()

    def freebuffer(self):
        on_free, self.on_free = self.on_free, None
        if on_free:
            on_free(self.device_address)

    def flush(self):
        self.bo.flush(self._offset, self.nbytes)

    def invalidate(self):
        self.bo.invalidate(self._offset, self.nbytes)

    @property
    def _offset(self):
        return self.device_address - self.bo.address


def buffer_at(shape, dtype, address, memory, *, syncs_whole=False):
    """Like PYNQ's, the array wraps a mapping that NumPy does not own."""
    bo = BufferObject(address, int(np.prod(shape)) * np.dtype(dtype).itemsize, memory, syncs_whole)
    buffer = Buffer(shape, dtype, buffer=bo.mapping)
    buffer.device_address, buffer.bo = address, bo
    return buffer


def allocate(values, dtype, address, memory):
    values = np.array(values, dtype)
    buffer = buffer_at(values.shape, dtype, address, memory)
    buffer[...] = values
    return buffer
