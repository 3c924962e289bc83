"""AES-256, a byte at a time, with the key expanded as the rounds need it."""

import numpy as np

from benchmarks.suites.algorithm import Algorithm, Bytes
from ipgen import kernel, u8

ROUNDS = 14
# The example for AES-256 in FIPS 197, whose key is the bytes 0 to 31.
PLAIN = np.frombuffer(bytes.fromhex("00112233445566778899aabbccddeeff"), u8)
ENCRYPTED = np.frombuffer(bytes.fromhex("8ea2b7ca516745bfeafc49904b496089"), u8)


def double(byte):
    """In the cipher's field."""
    return byte << 1 ^ (byte >> 7) * 0x1B


def _substitutions():
    """Each byte's inverse in the field, through an affine map. The powers of 3 are all the bytes but 0."""
    powers = [u8(1)]
    while len(powers) < 255:
        powers.append(powers[-1] ^ double(powers[-1]))
    inverse = np.zeros(256, u8)
    inverse[powers] = [powers[-exponent] for exponent in range(255)]
    return np.bitwise_xor.reduce([inverse, *(inverse << by | inverse >> 8 - by for by in range(1, 5))]) ^ 0x63


SUBSTITUTE = _substitutions()


def substitute_and_shift(state):
    for i in range(16):
        state[i] = SUBSTITUTE[state[i]]
    before = state.copy()
    for i in range(16):
        state[i] = before[(i + 4 * (i % 4)) % 16]


def mix(state):
    for top in range(0, 16, 4):
        column = [state[top + row] for row in range(4)]
        parity = column[0] ^ column[1] ^ column[2] ^ column[3]
        for row in range(4):
            state[top + row] ^= parity ^ double(column[row] ^ column[(row + 1) % 4])


def advance(keys, constant):
    """Replaces the keys of two rounds with those of the next two."""
    for i in range(4):
        keys[i] ^= SUBSTITUTE[keys[28 + (i + 1) % 4]]
    keys[0] ^= constant
    for i in range(4, 16):
        keys[i] ^= keys[i - 4]
    for i in range(16, 20):
        keys[i] ^= SUBSTITUTE[keys[i - 4]]
    for i in range(20, 32):
        keys[i] ^= keys[i - 4]


@kernel
def aes(key: Bytes[0], blocks: Bytes[1]):
    """Encrypts each row of `blocks` in place. The suite has one block, which is too little work to time."""
    for block in range(len(blocks)):
        state, keys, constant = np.zeros(16, u8), np.zeros(32, u8), u8(1)
        for i in range(16):
            keys[i], keys[16 + i] = key[i], key[16 + i]
            state[i] = blocks[block, i] ^ keys[i]
        for number in range(1, ROUNDS):
            substitute_and_shift(state)
            mix(state)
            if number % 2:
                for i in range(16):
                    state[i] ^= keys[16 + i]
            else:
                advance(keys, constant)
                constant = double(constant)
                for i in range(16):
                    state[i] ^= keys[i]
        substitute_and_shift(state)
        advance(keys, constant)
        for i in range(16):
            blocks[block, i] = state[i] ^ keys[i]


def _message(rng, count):
    blocks = rng.integers(0, 256, (count, 16), u8)
    blocks[[0, -1]] = PLAIN
    return np.arange(32, dtype=u8), blocks


ALGORITHMS = [
    Algorithm(aes, _message, lambda _, new: [(new.blocks[[0, -1]], [ENCRYPTED] * 2)], size=(1200,), tiny=(3,)),
]
