"""The kernels of the example SoC."""

from ipgen import Array, Pipe, Register, i16, i32, kernel, u8, u16, u32, u64


@kernel
def vadd(a: Array[i32], b: Array[i32], c: Array[i32]):
    for i in range(len(c)):
        c[i] = a[i] + b[i]


@kernel
def tally(keys: Array[u16], counts: Array[u8]):
    """Each update may need the one before, so `counts` gets a cache, with fewer entries than there are keys."""
    for key in keys:
        counts[key] += 1


# `play` and `record` are one IP and `amplify` another. The SoC joins their streams.
samples = Pipe(i16, packets=True)
scaled = Pipe(i32, packets=True)
gain = Register(i16, 1)
energy = Register(u64)


@kernel
def play(source: Array[i16]):
    for i in range(len(source)):
        samples.write(source[i], first=i == 0, last=i == len(source) - 1)


@kernel(autorun=True)
def amplify():
    while True:
        sample, first, last = samples.read()
        louder = i32(sample) * gain.value
        energy.value += u32(abs(louder))
        scaled.write(louder, first=first, last=last)


@kernel
def record(target: Array[i32]) -> u32:
    """Stores a packet, and returns its length."""
    length = u32(0)
    while True:
        value, _, last = scaled.read()
        target[length] = value
        length += 1
        if last:
            return length
