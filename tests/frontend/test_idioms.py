"""Code as people write it. Each kernel is `k(a, b, n)`, and must leave the same arrays and result as Python does."""

import textwrap

import numpy as np
import pytest

from tests.frontend.support import check, load, numbers

HEADER = """
TABLE = np.array([3, 1, 4, 1, 5, 9, 2, 6], u8)
PAIRS = tuple((k, -k * k) for k in range(20))
POINT = np.dtype([("x", i16), ("seen", "?"), ("path", u8, (3,))], align=True)

def clamp(x, lo=0, *, hi=255):
    if x < lo:
        return lo
    return hi if x > hi else x

def find(values, wanted):
    for at, value in enumerate(values):
        if value == wanted:
            return at
    return None

def rotated(state):
    out = np.empty(4, i32)
    for k in range(4):
        out[k] = state[(k + 1) % 4] + k
    return out

def power_above(x):
    p = 1
    while p < x:
        p *= 2
    return p

def ramp(count):
    out = np.zeros(count, i32)
    for k in range(count):
        out[k] = k * k
    return out

double = lambda x: x + x

@kernel
def low_byte(x: u8) -> i8:
    return x + 1
"""

IDIOMS = {
    "sum from zero": "s = 0\nfor x in a:\n    s += x\nreturn s // 3 + 1",
    "best from a placeholder": "best = -1\nfor x in a:\n    if x > best:\n        best = x\nreturn best",
    "best from None": """
        best = None
        for x in a:
            if best is None or x < best:
                best = x
        return 0 if best is None else best
    """,
    "previous, unbound at first": """
        for i in range(len(a)):
            if i > 0:
                b[i] = a[i] ^ previous
            previous = a[i]
    """,
    "previous, out of range at first": """
        previous = -1
        for i in range(len(a)):
            b[i] = a[i] - previous if i else 0
            previous = a[i]
    """,
    "follow a table, then count": """
        links = np.zeros(64, i32)
        k = 0
        for i in range(1, len(a)):
            while k > 0 and a[i] & 1 != a[k] & 1:
                k = links[k - 1]
            if a[i] & 1 == a[k] & 1:
                k += 1
            links[i] = k
            b[i] = k * 2
    """,
    "binary search": """
        lo, hi = 0, len(a)
        while lo < hi:
            mid = (lo + hi) // 2
            if a[mid] < n:
                lo = mid + 1
            else:
                hi = mid
        return lo
    """,
    "binary search without overflow": """
        lo, hi = 0, len(a) - 1
        while lo <= hi:
            mid = lo + (hi - lo) // 2
            if a[mid] == n:
                return mid
            if a[mid] < n:
                lo = mid + 1
            else:
                hi = mid - 1
        return -1
    """,
    "binary search to a NumPy bound": """
        lo, hi = 0, n
        for _ in range(20):
            mid = (lo + hi) >> 1
            if a[mid & 15] < 50:
                lo = mid + 1
            else:
                hi = mid
        return lo
    """,
    "doubling under a test": """
        step = 1
        while step < len(a):
            for i in range(0, len(a) - step, 2 * step):
                a[i] += a[i + step]
            step *= 2
        return step
    """,
    "halving": "gap = len(a) // 2\nwhile gap:\n    a[gap] += 1\n    gap //= 2",
    "bit reversal": "r, x = 0, int(n)\nfor _ in range(20):\n    r = r << 1 | x & 1\n    x >>= 1\nreturn r",
    "factorial": "p = 1\nfor i in range(1, 21):\n    p *= i\nreturn p % 1000003",
    "masked hash": "h = 5381\nfor x in a:\n    h = (h * 33 ^ int(x)) & 0xFFFFFFFF\nreturn h",
    "wide generator": """
        s = 1
        for i in range(len(a)):
            s = (s * 0x2360ED051FC65DA44385DF649FCCF645 + int(a[i])) % 2**128
        return s >> 70
    """,
    "shift register sum": "c = 0xFFFF\nfor x in a:\n    c = c >> 1 ^ (0xA001 if (c ^ int(x)) & 1 else 0)\nreturn c",
    "moving average": "m = 0\nfor x in a:\n    m += (int(x) - m) >> 3\nreturn m",
    "largest run sum": """
        best = run = 0
        for x in a:
            run = max(0, run + int(x) - 40)
            best = max(best, run)
        return best
    """,
    "count from a boolean": "c = False\nfor x in a:\n    c += 1\nreturn c",
    "count, or jump": "k = 0\nfor x in a:\n    k = x if x & 3 == 0 else int(k) + 1\nreturn k",
    "sum of a count": "c = s = 0\nfor x in a:\n    c += int(x > 9)\n    s += c\nreturn s",
    "nested sums": """
        s = 0
        for i in range(n):
            for j in range(i):
                for x in a:
                    s += int(x) * j
        return s
    """,
    "two pointers": """
        start = runs = 0
        while start < len(a):
            end = start
            while end < len(a) and a[end] & 1:
                end += 1
            runs += end > start
            start = end + 1
        return runs
    """,
    "ring index": """
        k = 0
        for i in range(len(a)):
            b[i] = 1 << k
            k += 1
            if k == 5:
                k = 0
    """,
    "ring index downwards": """
        k = 9
        for i in range(len(a)):
            b[i] = 1 << k
            if a[i] & 1:
                k = 9 if k == 0 else k - 1
    """,
    "helpers on constants": """
        w = np.zeros(power_above(100) + 1, i32)
        w[-1] = n
        return w[128] + len(w) + ramp(20)[n]
    """,
    "short exact sum": "s = 0\nfor k in range(20):\n    s += int(a[k] & 127) << 57\nreturn s >> 40",
    "ring index by remainder": "k = 0\nfor i in range(len(a)):\n    b[i] = 1 << k\n    k = (k + 1) % 7",
    "packing bits": """
        bits = count = at = 0
        for x in a:
            bits |= int(x & 31) << count
            count += 5
            if count >= 16:
                b[at] = bits & 0xFFFF
                bits, count, at = bits >> 16, count - 16, at + 1
    """,
    "lowest set bit": "i = int(n) + 1\nwhile i < len(a):\n    a[i] += 1\n    i += i & -i",
    "alternating sign": "sign, s = 1, 0\nfor x in a:\n    s += sign * int(x)\n    sign = -sign\nreturn s",
    "gcd by subtraction": """
        x, y = int(a[0] & 127) + 1, int(a[1] & 127) + 1
        while x != y:
            if x > y:
                x -= y
            else:
                y -= x
        return x
    """,
    "digits": "x, s = int(a[0]) * 977, 0\nwhile x > 0:\n    x, d = divmod(x, 10)\n    s += d\nreturn s",
    "power by squaring": """
        r, x, e = 1, int(a[0]), int(a[1])
        while e:
            if e & 1:
                r = r * x % 65521
            x = x * x % 65521
            e >>= 1
        return r
    """,
    "clamps": "for i in range(len(a)):\n    b[i] = clamp(i32(a[i]) * 5 - 99) * 257 + int(min(a[i], 7))",
    "search in a helper": "at = find(a, a[n])\nreturn -1 if at is None else at + (find(b, 1234) or 0)",
    "for with else": """
        for i in range(n):
            if a[i] > 90:
                break
        else:
            i = -5
        return i
    """,
    "while with else": """
        i = 0
        while i < n:
            i += 1
            if a[i] < 30:
                continue
            if a[i] > 80:
                break
        else:
            return -i
        return i
    """,
    "loop variable after no trips": "i = 77\nfor i in range(n):\n    pass\nreturn i",
    "loop variable assigned": "for i in range(n):\n    i += 3\n    b[i] = n\n    n -= 1\nreturn n",
    "return from two loops deep": """
        for i in range(len(a)):
            for j in range(i):
                if a[i] == a[j]:
                    return i * 100 + j
            b[i] = 1
        return -1
    """,
    "endless loop": "i = 0\nwhile True:\n    if i >= n:\n        return i\n    i += 2",
    "steps of either sign": "for i in range(10, n, (n & 2) * 2 - 3):\n    b[i] = i",
    "iterators": """
        for i, (x, y) in enumerate(zip(reversed(a), TABLE), 2):
            b[i] = x ^ y
        for k in reversed(range(1, n, 3)):
            b[k] += b[k + 3]
    """,
    "tuples as tables": """
        s = 0
        for p, q in PAIRS:
            s += p * q * int(a[p])
        return s + PAIRS[n][1] + (10, 20, 30)[n % 3 - 2] + b"hello"[n % 5] + {0: 5, 1: 7}[n & 1]
    """,
    "operands of and, or": "return (n and a[0]) or (n - 3 and 17) or -4",
    "chained comparison": "return 0 < n < len(a) > a[n] // 4",
    "membership": "return (n in (1, 3)) + 2 * (n not in range(2, 8)) + 4 * (a[0] in TABLE)",
    "both booleans": "p, q = n > 2, int(n) > 2\nreturn int(p + p) * 10 + (q + q) + 100 * int(~p) + ~int(q)",
    "flag": "seen = False\nfor x in a:\n    seen = seen or x == 7\n    seen |= x == 9\nreturn seen + 1",
    "swap buffers": """
        old, new = np.zeros(8, i32), np.ones(8, i32)
        for x in a:
            for j in range(8):
                new[j] = old[j - 1] + x
            old, new = new, old
        return old[n & 7] - new[-1]
    """,
    "swap arguments": "for _ in range(n):\n    b[0] = a[0] // 2 + 1\n    a, b = b, a",
    "a new row each time": """
        last = np.zeros(20, i32)
        for i in range(n):
            row = np.zeros(20, i32)
            for j in range(1, 20):
                row[j] = max(row[j - 1], last[j], last[j - 1] + (a[i] & 3 == b[j] & 3))
            last = row
        return last[19]
    """,
    "arrays from helpers": """
        state = np.array([n, 2, 3, a[0]], i32)
        for _ in range(n):
            state = rotated(state)
        return state[0] * 7 + state[3]
    """,
    "initialised arrays": """
        h, big, same = TABLE.copy(), np.arange(100, dtype=i32).reshape(10, 10), np.full((2, 3), n)
        h[n & 7] += 1
        big[n % 10, -1] = same[1][2]
        return int(h[3]) + big[3, 9] + big.T[n % 10, 1]
    """,
    "slices": """
        tail = a[3:]
        for i, x in enumerate(tail[::2]):
            b[i] = x
        for i, x in enumerate(a[n:-2][::-1]):
            b[i] += x
        return len(a[n : n + 30]) + int(tail[-1]) + int(a[-4:][0])
    """,
    "slice assignment": """
        w = np.zeros(80, i32)
        w[:24] = a
        w[1:] = w[:-1]
        w[2:5] = w[1:4]
        b[n:] = 3
        b[:2] = (w[n], w[4])
    """,
    "records on chip": """
        points = np.zeros(4, POINT)
        p = points[n & 3]
        p["x"], p["path"][n % 3] = -n, 200
        points[0] = p
        points[2] = (5, True, (1, 2, 3))
        return i32(points[0]["x"]) + points["path"][0, n % 3] + points[2]["seen"] + points[2][2][-1]
    """,
    "functions inside": """
        def scaled(x, by=2):
            return x * by + offset

        offset = 0
        for i in range(n):
            offset = i
            b[i] = scaled(1, by=3) + (lambda y: y + i)(1) + double(1)
    """,
    "comprehensions": """
        first, *rest = [int(a[k]) for k in range(5) if k != 2]
        return first + sum(x * k for k, x in enumerate(rest)) + any(a[k] > 95 for k in range(9)) + max(rest)
    """,
    "assertions bound ranges": "m = int(n)\nassert 0 <= m < 40\nif m == 33:\n    raise ValueError\nreturn (1 << m) - 1",
    "a kernel as a helper": "return low_byte(a[0] | 127)",
    "walrus": "i = 0\nwhile i < 20 and (x := a[i]) > 9:\n    i += 1 + int(x & 1)\nreturn i",
    "unrolled past the end under a test": """
        w = np.zeros(4, i32)
        for k in unroll(range(6)):
            if k < n % 5:
                w[k] = k + 1
        return w[0] + w[3]
    """,
    "float mean": "s = 0.0\nfor i in range(n):\n    s += f32(a[i])\nreturn f32(np.sqrt(s / len(a) + 0.1)) * 1000",
    "float clamp": "x = min(max(f32(a[n]) / 50 - 1, -0.3), 0.5)\nreturn (x * 3 + 0.1) * 1e6",
    "float clamp to integers": "return min(max(f32(a[n]) * 9 - 300, 0), 255) * 0.37 * 1000",
    "least from infinity": "m = math.inf\nfor i in range(n):\n    m = min(m, f32(a[i]))\nreturn m < 20",
    "exact mean": "s = 0\nfor x in a:\n    s += int(x) << 50\nreturn s / (int(n) + 3) / 16",
    "constants": "return n * round(math.sin(1) * 100) + int(np.sum(TABLE[2:])) + TABLE.size + (255).bit_length()",
}


@pytest.mark.parametrize("element", ["u8", "i32"])
@pytest.mark.parametrize("name", IDIOMS)
def test_idiom(name, element, tmp_path):
    body = textwrap.dedent(IDIOMS[name]).strip()
    result = " -> i64" if any(line.startswith(("return", "        return")) for line in body.splitlines()) else ""
    result = "" if name == "functions inside" else result
    source = f"@kernel\ndef k(a: Array[{element}], b: Array[i32], n: i32){result}:\n{textwrap.indent(body, '    ')}\n"
    kernel = load(tmp_path, HEADER + source)["k"]
    dtype = {"u8": np.uint8, "i32": np.int32}[element]
    launches = [(numbers(dtype, 24, 0, 100, n), numbers(np.int32, 24, 0, 9, n), np.int32(n)) for n in (0, 1, 3, 6, 15)]
    check(kernel, *launches)
