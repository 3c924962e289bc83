"""A digital down-converter that is retuned, and given a new filter, while samples flow."""

import numpy as np

import ipgen
from ipgen import Pipe, Queue, Register, i16, i32, i64, kernel, u32

IQ = np.dtype([("i", i16), ("q", i16)])
DECIMATION, ORDER, TAPS = 8, 3, 16
SINE = np.round(32767 * np.sin(2 * np.pi * np.arange(1024) / 1024)).astype(i16)

antenna, mixed, decimated, baseband = Pipe(i16), Pipe(IQ), Pipe(IQ), Pipe(IQ)
step = Register(u32)  # of the oscillator's phase, in 2**-32 of a turn
taps = Register(i16, [32767] + [0] * (TAPS - 1), shape=TAPS)


def mix():
    phase = u32(0)
    while True:
        x = i32(antenna.read())
        sine, cosine = SINE[phase >> 22], SINE[(phase >> 22) + 256 & 1023]
        mixed.write((x * cosine >> 15, -x * sine >> 15))
        phase += step.value


def decimate():
    """A CIC filter. Its sums may wrap, since the differences undo that."""
    sums, earlier = np.zeros((2, ORDER), i32), np.zeros((2, ORDER), i32)
    count = 0
    while True:
        sample, out = mixed.read(), np.empty(2, i32)
        count = (count + 1) % DECIMATION
        for part, x in enumerate((i32(sample["i"]), i32(sample["q"]))):
            for k in range(ORDER):
                x = sums[part, k] = sums[part, k] + x
            if count == 0:
                for k in range(ORDER):
                    x, earlier[part, k] = x - earlier[part, k], x
            out[part] = x // DECIMATION**ORDER
        if count == 0:
            decimated.write((out[0], out[1]))


def fir():
    window = np.zeros(TAPS, IQ)
    while True:
        window[1:] = window[:-1]
        window[0] = decimated.read()
        i = q = i64(0)
        for tap, sample in zip(taps, window, strict=True):
            i += i32(tap) * sample["i"]
            q += i32(tap) * sample["q"]
        baseband.write((i >> 15, q >> 15))


@kernel(autorun=True)
def down_converter():
    ipgen.concurrently(mix, decimate, fir)


def tone(cycles_per_sample: float, amplitude: int, count: int) -> np.ndarray:
    return (amplitude * np.cos(2 * np.pi * cycles_per_sample * np.arange(count))).astype(i16)


def level(samples: np.ndarray) -> float:
    return float(np.hypot(samples["i"], samples["q"]).mean())


def main() -> None:
    ip = ipgen.build(down_converter, part="xczu7ev", clock_mhz=300)
    count = 4000
    with Queue(ip, check=True) as q:
        q.set(taps, np.full(TAPS, 32768 // TAPS))
        q.set(step, round(0.11 * 2**32))
        start = q.cycles
        q.write(antenna, tone(0.11, 8000, 3 * count) + tone(0.31, 2000, 3 * count))
        levels = [level(q.read(baseband, count // DECIMATION)[-100:])]
        q.set(step, round(0.31 * 2**32))
        levels.append(level(q.read(baseband, count // DECIMATION)[-100:]))
        q.set(taps, np.full(TAPS, 16384 // TAPS))
        levels.append(level(q.read(baseband, count // DECIMATION)[-100:]))
        cycles = q.cycles - start
    print(f"{3 * count} samples in {cycles} cycles")
    print("level of the first tone, of the second, and of that at half the gain:", *map(round, levels))
    assert np.allclose(levels, [4000, 1000, 500], rtol=0.02) and cycles < 3 * count + 100


if __name__ == "__main__":
    main()
