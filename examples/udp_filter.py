"""A 512-bit filter that passes the UDP packets in a match table, and counts them, at a beat in every cycle."""

import struct

import numpy as np

import ipgen
from ipgen import Pipe, Queue, Register, kernel, u8, u16, u32, u64

RULES = 16
RULE = np.dtype([("address", u32), ("port", u16), ("enabled", bool)], align=True)

# An Ethernet MAC marks a bad frame in TUSER.
received = Pipe(u8, lanes=64, packets=True, user=bool)
accepted = Pipe(u8, lanes=64, packets=True, user=bool)
rules = Register(RULE, shape=RULES)
hits = Register(u64, shape=RULES)
dropped, bytes_passed = Register(u64), Register(u64)


def big_endian(field):
    value = 0
    for byte in field:
        value = value << 8 | int(byte)
    return value


def matching_rule(header, length):
    """The first rule for this destination, or RULES. It must be IPv4 with no options, and a first fragment."""
    is_ipv4 = length >= 42 and big_endian(header[12:14]) == 0x0800 and header[14] == 0x45
    is_udp = is_ipv4 and header[23] == 17 and big_endian(header[20:22]) & 0x1FFF == 0
    address, port = big_endian(header[30:34]), big_endian(header[36:38])
    for number, rule in enumerate(rules):
        if is_udp and rule["enabled"] and rule["address"] == address and rule["port"] == port:
            return number
    return RULES


@kernel(autorun=True)
def udp_filter():
    passing = False
    while True:
        data, count, first, last, bad = received.read()
        if first:
            number = matching_rule(data, count)
            passing = number < RULES
            if passing:
                hits[number] += 1
            else:
                dropped.value += 1
        if passing:
            bytes_passed.value += count
            accepted.write(data, count=count, first=first, last=last, user=bad)


def packet(address: int, port: int, payload: bytes) -> np.ndarray:
    ethernet = bytes(12) + b"\x08\x00"
    ipv4 = struct.pack(">BBHHHBBHII", 0x45, 0, 28 + len(payload), 0, 0, 64, 17, 0, 0x0A000001, address)
    return np.frombuffer(ethernet + ipv4 + struct.pack(">4H", 9, port, 8 + len(payload), 0) + payload, u8)


def main() -> None:
    ip = ipgen.build(udp_filter, part="xczu7ev", clock_mhz=300)
    rng = np.random.default_rng(0)
    ports = rng.choice([53, 123, 4791, 5000], 400)
    packets = [packet(0x0A000002, port, rng.bytes(rng.choice([18, 22, 23, 200]))) for port in ports]
    packets.append(packet(0x0A000002, 53, b"the end"))
    wanted = [each for each, port in zip(packets, [*ports, 53], strict=True) if port in (53, 4791)]
    with Queue(ip, check=True) as q:
        q.set(rules, (0x0A000002, 53, True), at=0)
        q.set(rules, (0x0A000002, 4791, True), at=9)
        start = q.cycles
        for each in packets:
            q.write(received, each)
        passed = [q.read_packet(accepted)[0] for _ in wanted]
        cycles, beats = q.cycles - start, sum(-(-len(each) // 64) for each in packets)
        counts = q.get(hits)[[0, 9]].tolist(), q.get(dropped), q.get(bytes_passed)
    print(f"{beats} beats in {cycles} cycles; hits {counts[0]}, {counts[1]} dropped, {counts[2]} bytes passed")
    assert [each.tobytes() for each in passed] == [each.tobytes() for each in wanted] and cycles < beats + 30
    assert counts == ([sum(ports == 53) + 1, sum(ports == 4791)], len(packets) - len(wanted), sum(map(len, wanted)))


if __name__ == "__main__":
    main()
