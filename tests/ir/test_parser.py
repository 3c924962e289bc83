"""Text that is written by hand, well or badly."""

import random
import re

import pytest

from ipgen.ir.parser import ParseError, parse_function
from ipgen.ir.printer import format_function

PRELUDE = """\
kernel k
  array a: int32[%n]
  scalar %x: int8
  storage t depth=4 width=8
"""

EVERYTHING = """\
kernel "a kernel" -> float32 level=units may_alias
  array a: aligned {x: uint8, v: int16(2, 3)}[_, %m] memory=(buffer_location=1 coherent=false) read written
  local tile: {"a b": uint8 at 2; 4}[%len in [0, 8]] max_size=8
  scalar %k: uint8 in [1, 9] name="other"
  grid global_size=[%g] local_size=[%l in [1, 8]] num_groups=[%c] max_group_size=8 grouped
  input %spare in u4
  from_end array="a" position=0
  inexact file="k.py" line=7 what="np.exp"
  storage t depth=4 width=8 shared
  storage t.1 depth=4 width=8 siblings=2
  table squares values=[0, 1, 4]
  channel bounds width=8 depth=4
  channel inlet width=10 depth=2 pipe=(dtype=uint8 depth=2 name="in" packets)
  reader a_reader array=a alignment=2 stride=-14 span=2 queued

  ahead
    open a_reader, 0, 28
    send bounds, %k
  beside
    loop %i: [0, 2] < %spare if 0 unroll=2 ii=3 merged=[_] distances={t.1: 2, t: none}
      %s: u8 = carry 0 distance=2
      %1: u9 = try_receive bounds
      %2: u10 = receive inlet
      %3: u16 = next a_reader
      %"v[0]": u8 = load a[%i, 0] byte=2 size=1 stale_in=1
      %4: u2 = parity %3 rows=[3, 0x1000000]
      %5: [0, 4] = lookup squares[%4]
      %6: u1 = eq %5, -1
      set t[%4], %s if %6
      fill t.1, 0
      next %s = %5 -> %s.7: u4
      while %6
  %8: u32 = itof f32, %s.7
  %9: i8 = ftoi %8 source=f32 target=i8
  return %8
"""


def test_every_part_of_the_text_prints_as_it_was_written():
    assert format_function(parse_function(EVERYTHING), brief=True) == EVERYTHING


def test_types_follow_from_the_table_and_positions_from_the_text():
    text = PRELUDE + "\n  %sum = add %x, 1  # a comment\n  %word = load a[0]\n  %byte = get t[0] @9:2-5 from @3\n"
    body = parse_function(text.replace("\n", "\r\n"), "k.ir").body
    assert [str(op.type) for op in body] == ["[-127, 128]", "u32", "u8"]
    assert [str(op.span) for op in body] == ["k.ir:6", "k.ir:7", "k.ir:9"]
    assert (body[2].span.column, body[2].span.end_column, body[2].span.caller.line) == (2, 5, 3)


def test_numbers_give_the_order_in_which_values_were_made():
    first, second = parse_function("kernel k\n  scalar %x.0: int8\n  %2 = add %x.0, 1\n  %1 = add %x.0, 2").body
    assert first.operands[0].serial < second.serial < first.serial


@pytest.mark.parametrize(
    ("lines", "problem"),
    [
        ("%y = plus %x, 1", "there is no operation `plus`"),
        ("%y = add %x", "expected `,` and the operand `b`, but found the end of the line"),
        ("%y = add %x, 1, 2", "expected the end of the line"),
        ("%y = add %x, %z", "`%z` is not defined"),
        ("%x = add 1, 2", "`%x` is defined twice"),
        ("%y: [3, 1] = add 1, 2", "a range is"),
        ("%y: int = add 1, 2", "expected a type"),
        ("%y = shl 1, %x", "cannot be negative"),
        ("%y = shl 1, %n", "cannot be over"),
        ("%y = fadd f8, %n, %n", "expected one of f16, bf16, f32, f64"),
        ("%y = load b[0]", "`b` is not declared"),
        ("%y = load t[0]", "`t` is no array"),
        ("%y = get t[0, 1]", "cannot take 2 subscripts"),
        ("%y = load a[0] sized=2", "`sized` is not among the options that are left here: size, stale_in"),
        ("storage t depth=1 width=1", "`t` is declared twice"),
        ("storage u depth=1", "`width=` is missing"),
        ("array b: int24[_]", "expected a dtype"),
        ("array b: {x: int8, x: int8}[_]", "NumPy refuses"),
        ("channel c width=8 depth=1 pipe=(dtype=uint8 depth=0)", "needs a depth from 1"),
        ('storage "u depth=1 width=1', "expected a name"),
        ("loop %i < 2\n    %s = carry 0", "needs a type"),
        ("loop %i < 2\n    next %x = 1", "a variable that this loop carries"),
        ("loop %i < 2\n    %s: u1 = carry 0\n    next %s = 1\n    next %s = 0", "its next value already"),
        ("loop %i < 2\n    while 1\n    while 0", "one `while`"),
        ("loop %i < 2\n    fence a\n   fence a", "indentation"),
        ("ahead", "needs a `beside`"),
        ("return %x\n  fence a", "nothing can follow"),
        ("fence a\nkernel second", "outside the kernel"),
    ],
)
def test_bad_text_is_an_error_with_its_line(lines, problem):
    text = f"{PRELUDE}  {lines}"
    with pytest.raises(ParseError) as caught:
        parse_function(text, "bad.ir")
    assert str(caught.value).startswith(f"bad.ir:{len(text.splitlines())}: error: ")
    assert problem in str(caught.value)


@pytest.mark.parametrize("text", ["", "# nothing\n", "def k():", "kernel k level=gates", "kernel k -> int8"])
def test_a_bad_header_is_an_error(text):
    with pytest.raises(ParseError, match="<ir>:1: error: "):
        parse_function(text)


def test_damaged_text_parses_or_is_an_error_but_never_a_crash():
    rng = random.Random(0)
    tokens = re.findall(r"\w+|\W", EVERYTHING)
    refused = 0
    for _ in range(300):
        damaged = list(tokens)
        damaged[rng.randrange(len(tokens))] = rng.choice(["", "-1", "0", rng.choice(tokens)])
        try:
            parse_function("".join(damaged))
        except ParseError:
            refused += 1
    assert refused > 150
