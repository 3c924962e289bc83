"""A digital down-converter in fixed point, which is retuned, and given a new filter, while samples flow."""

import numpy as np

import ipgen
from ipgen import Fixed, Pipe, Queue, Register, UInt, kernel
from ipgen.math import cospi, sinpi

DECIMATION, ORDER, TAPS = 8, 3, 16
GROWTH = ORDER * (DECIMATION - 1).bit_length()  # the bits that the CIC filter's gain adds

Sample = Fixed(16, 15, rounding="nearest", overflow="saturate")
Gain = Fixed(16, 14, rounding="nearest")  # of the oscillator and of a tap, which reach 1
Phase = Fixed(32, 32, signed=False)  # in turns, so it wraps as an angle does
Angle = Fixed(10, 9)  # in half turns: the top of the phase, which is few enough bits for a table
Sum = Fixed(Sample.bits + GROWTH, Sample.fraction_bits)
Count = UInt((DECIMATION - 1).bit_length())

antenna = Pipe(Sample)
mixed, decimated, baseband = Pipe(Sample, lanes=2), Pipe(Sample, lanes=2), Pipe(Sample, lanes=2)  # I and Q
frequency = Register(Phase)  # of the oscillator, in turns a sample
taps = Register(Gain, [1.0] + [0.0] * (TAPS - 1), shape=TAPS)


def mix():
    phase = Phase(0)
    while True:
        x, angle = antenna.read(), Angle(2 * phase)
        mixed.write((x * cospi(angle, dtype=Gain), -x * sinpi(angle, dtype=Gain)))
        phase = Phase(phase + frequency.value)


def decimate():
    """A CIC filter. Its sums may wrap, since the differences undo that."""
    sums, earlier = Sum.zeros((2, ORDER)), Sum.zeros((2, ORDER))
    count = 0
    while True:
        sample, out = mixed.read(), Sample.zeros(2)
        count = Count(count + 1)
        for part in range(2):
            x = sample[part]
            for k in range(ORDER):
                x = sums[part, k] = Sum(sums[part, k] + x)
            if count == 0:
                for k in range(ORDER):
                    x, earlier[part, k] = Sum(x - earlier[part, k]), x
            out[part] = x >> GROWTH
        if count == 0:
            decimated.write(out)


def fir():
    window = Sample.zeros((TAPS, 2))
    while True:
        window[1:] = window[:-1]
        window[0] = decimated.read()
        baseband.write([sum(taps[k] * window[k, part] for k in range(TAPS)) for part in range(2)])


@kernel(autorun=True)
def down_converter():
    ipgen.concurrently(mix, decimate, fir)


def tone(frequency: float, amplitude: float, count: int) -> np.ndarray:
    return amplitude * np.cos(2 * np.pi * frequency * np.arange(count))


def level(q: Queue, count: int) -> float:
    """The size of the last 100 of the next `count` outputs."""
    in_phase, quadrature = Sample.decode(q.read(baseband, 2 * count)).reshape(-1, 2)[-100:].T
    return float(np.hypot(in_phase, quadrature).mean())


def main() -> None:
    ip = ipgen.build(down_converter, part="xczu7ev", clock_mhz=300)
    count = 4000
    with Queue(ip, check=True) as q:
        q.set(taps, np.full(TAPS, 1 / TAPS))
        q.set(frequency, 0.11)
        start = q.cycles
        q.write(antenna, tone(0.11, 0.4, 3 * count) + tone(0.31, 0.1, 3 * count))
        levels = [level(q, count // DECIMATION)]
        q.set(frequency, 0.31)
        levels.append(level(q, count // DECIMATION))
        q.set(taps, np.full(TAPS, 0.5 / TAPS))
        levels.append(level(q, count // DECIMATION))
        cycles = q.cycles - start
    print(f"{3 * count} samples in {cycles} cycles")
    print("level of the first tone, of the second, and of that at half the gain:", *np.round(levels, 4))
    assert np.allclose(levels, [0.2, 0.05, 0.025], rtol=0.02) and cycles < 3 * count + 100


if __name__ == "__main__":
    main()
