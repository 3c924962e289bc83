"""AES-128 encryption of 16-byte blocks, checked against the test vectors of FIPS 197 and NIST SP 800-38A."""

import numpy as np

import ipgen
from ipgen import Array, kernel, u8


def make_sbox():
    """Each byte's inverse in GF(2^8), through the cipher's affine map. This runs on the host, once."""
    powers = [1]
    for _ in range(254):
        x = powers[-1]
        powers.append(x ^ x << 1 ^ (0x11B if x & 0x80 else 0))
    sbox = np.full(256, 0x63, u8)
    for exponent, x in enumerate(powers):
        inverse = powers[-exponent]
        spread = inverse ^ inverse << 1 ^ inverse << 2 ^ inverse << 3 ^ inverse << 4
        sbox[x] ^= (spread ^ spread >> 8) & 0xFF
    return sbox


SBOX = make_sbox()


def double(x):
    return (x << 1) ^ (x >> 7) * 0x1B


def expand_key(key, round_keys):
    for i in range(16):
        round_keys[0, i] = key[i]
    constant = u8(1)
    for r in range(1, 11):
        before, now = round_keys[r - 1], round_keys[r]
        for i in range(4):
            now[i] = before[i] ^ SBOX[before[12 + (i + 1) % 4]]
        now[0] ^= constant
        for i in range(4, 16):
            now[i] = before[i] ^ now[i - 4]
        constant = double(constant)


def mix_columns(state):
    for c in range(0, 16, 4):
        a0, a1, a2, a3 = state[c], state[c + 1], state[c + 2], state[c + 3]
        total = a0 ^ a1 ^ a2 ^ a3
        state[c] ^= total ^ double(a0 ^ a1)
        state[c + 1] ^= total ^ double(a1 ^ a2)
        state[c + 2] ^= total ^ double(a2 ^ a3)
        state[c + 3] ^= total ^ double(a3 ^ a0)


@kernel
def aes128(key: Array[u8], blocks: Array[u8]):
    round_keys = np.empty((11, 16), u8)
    expand_key(key, round_keys)
    for block in blocks:
        state, shifted = np.empty(16, u8), np.empty(16, u8)
        for i in range(16):
            state[i] = block[i] ^ round_keys[0, i]
        for r in range(1, 11):
            for i in range(16):
                shifted[i] = SBOX[state[5 * i % 16]]
            if r < 10:
                mix_columns(shifted)
            for i in range(16):
                state[i] = shifted[i] ^ round_keys[r, i]
        for i in range(16):
            block[i] = state[i]


def from_hex(*rows):
    return np.array([list(bytes.fromhex(row)) for row in rows], u8)


def main():
    key = from_hex("2b7e151628aed2a6abf7158809cf4f3c")[0]
    blocks = from_hex("3243f6a8885a308d313198a2e0370734", "6bc1bee22e409f96e93d7e117393172a")
    expected = from_hex("3925841d02dc09fbdc118597196a0b32", "3ad77bb40d7a3660a89ecaf32466ef97")
    run = ipgen.cosim(ipgen.build(aes128), key, blocks)
    np.testing.assert_array_equal(blocks, expected)
    print(f"encrypted {len(blocks)} blocks in {run.cycles} cycles")


if __name__ == "__main__":
    main()
