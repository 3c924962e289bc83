"""SHA-256 of a message of any length, padding included, checked against hashlib."""

import hashlib

import numpy as np

import ipgen
from ipgen import Array, kernel, u8, u32

PRIMES = np.array([n for n in range(2, 312) if all(n % d for d in range(2, n))])
INITIAL = (np.sqrt(PRIMES[:8]) % 1 * 2**32).astype(u32)
ROUND_CONSTANTS = (np.cbrt(PRIMES) % 1 * 2**32).astype(u32)


def rotate(x, count):
    return x >> count | x << 32 - count


def padded_byte(message, position, padded_length):
    """The message, a one bit, zeros, and the message's length in bits."""
    if position < len(message):
        return message[position]
    if position == len(message):
        return u8(0x80)
    if position < padded_length - 8:
        return u8(0)
    return u8(8 * len(message) >> 8 * (7 - position % 8) & 0xFF)


def compress(state, w):
    a, b, c, d, e, f, g, h = state[0], state[1], state[2], state[3], state[4], state[5], state[6], state[7]
    for t in range(64):
        t1 = h + (rotate(e, 6) ^ rotate(e, 11) ^ rotate(e, 25)) + (e & f ^ ~e & g) + ROUND_CONSTANTS[t] + w[0]
        t2 = (rotate(a, 2) ^ rotate(a, 13) ^ rotate(a, 22)) + (a & b ^ a & c ^ b & c)
        a, b, c, d, e, f, g, h = t1 + t2, a, b, c, d + t1, e, f, g
        s0 = rotate(w[1], 7) ^ rotate(w[1], 18) ^ w[1] >> 3
        s1 = rotate(w[14], 17) ^ rotate(w[14], 19) ^ w[14] >> 10
        shift_in(w, w[0] + s0 + w[9] + s1)
    for i, word in enumerate((a, b, c, d, e, f, g, h)):
        state[i] += word


def shift_in(window, word):
    for i in range(15):
        window[i] = window[i + 1]
    window[15] = word


@kernel
def sha256(message: Array[u8], digest: Array[u32]):
    state, w = np.array(INITIAL), np.zeros(16, u32)
    padded_length = (len(message) + 72) // 64 * 64
    for start in range(0, padded_length, 64):
        word = u32(0)
        for i in range(64):
            word = word << 8 | padded_byte(message, start + i, padded_length)
            if i % 4 == 3:
                shift_in(w, word)
        compress(state, w)
    for i in range(8):
        digest[i] = state[i]


def main():
    message, digest = np.random.default_rng(0).integers(256, size=250, dtype=u8), np.zeros(8, u32)
    run = ipgen.cosim(ipgen.build(sha256), message, digest)
    assert digest.astype(">u4").tobytes() == hashlib.sha256(message.tobytes()).digest()
    print(f"hashed {len(message)} bytes in {run.cycles} cycles")


if __name__ == "__main__":
    main()
