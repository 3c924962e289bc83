"""A radix-2 FFT in single precision, for any power of two that the factory is given, checked against NumPy."""

import numpy as np

import ipgen
from ipgen import Array, f32, kernel

COMPLEX = np.dtype([("re", f32), ("im", f32)])


def make_fft(size):
    stages = size.bit_length() - 1
    twiddles = np.exp(-2j * np.pi * np.arange(size // 2) / size)
    cosines, sines = twiddles.real.astype(f32), twiddles.imag.astype(f32)

    def bit_reversed(index):
        result = 0
        for bit in range(stages):
            result = result << 1 | index >> bit & 1
        return result

    @kernel
    def fft(samples: Array[COMPLEX]):
        re, im = np.empty(size, f32), np.empty(size, f32)
        for i in range(size):
            j = bit_reversed(i)
            re[j], im[j] = samples[i]["re"], samples[i]["im"]
        for stage in range(stages):
            half = 1 << stage
            for butterfly in range(size // 2):
                k = butterfly & half - 1
                top = 2 * butterfly - k
                bottom = top + half
                angle = k << stages - 1 - stage
                turned_re = re[bottom] * cosines[angle] - im[bottom] * sines[angle]
                turned_im = re[bottom] * sines[angle] + im[bottom] * cosines[angle]
                re[top], re[bottom] = re[top] + turned_re, re[top] - turned_re
                im[top], im[bottom] = im[top] + turned_im, im[top] - turned_im
        for i in range(size):
            samples[i]["re"], samples[i]["im"] = re[i], im[i]

    return fft


def main():
    size = 64
    signal = np.random.default_rng(0).normal(size=2 * size).astype(f32).view(np.complex64)
    expected = np.fft.fft(signal.astype(np.complex128))
    run = ipgen.cosim(ipgen.build(make_fft(size)), signal.view(COMPLEX))
    np.testing.assert_allclose(signal, expected, atol=1e-4)
    print(f"transformed {size} points in {run.cycles} cycles")


if __name__ == "__main__":
    main()
