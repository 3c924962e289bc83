"""Each rule of the verifier: valid IR, and the one edit of its text that breaks the rule."""

import re

import pytest

from ipgen.ir.nodes import Kind
from ipgen.ir.parser import parse_function
from ipgen.ir.verifier import InvalidIR, verify, verify_replacement

PRELUDE = """
  array a: uint8[%n]
  array b: uint8[_]
  scalar %x: uint8
  scalar %bit: bool
  storage t depth=4 width=8
  reader r array=a alignment=1 stride=1 span=1
  writer w array=a alignment=1 size=1 grain=1
"""

# `{good|bad}` marks the edit. Lines are separated by `;`, and the first is the rest of the kernel's header.
RULES = {
    # Every level
    "index after its loop": ("; loop %i < 4; %y = add {%x|%i}, 1", "not defined"),
    "value after its loop": ("; loop %i < 4;   %y = add %x, 1; return {%x|%y}", "not defined"),
    "carry after its loop": ("; loop %i;   %s: u8 = carry 0;   next %s = 1 -> %f; return {%f|%s}", "not defined"),
    "final in its loop": ("; loop %i;   %s: u8 = carry 0;   next %s = 1 -> %f;   fill t, {%s|%f}", "not defined"),
    "init from its loop": ("; loop %i < 4;   %s: u8 = carry {%x|%i}", "not defined"),
    "trips from a loop": ("; loop %i < 4; loop %j < {%x|%i}", "not defined"),
    "guard is no bit": ("; fence a if {%bit|%x}", "only u1 fits"),
    "loop's guard is no bit": ("; loop %i < 4 if {%bit|%x}", "only u1 fits"),
    "exit test is no bit": ("; loop %i;   while {%bit|%x}", "only u1 fits"),
    "init outside the type": ("; loop %i;   %s: u4 = carry {15|16}", "only u4 fits"),
    "next outside the type": ("; loop %i;   %s: u4 = carry 0;   next %s = {%bit|%x}", "only u4 fits"),
    "data too wide": ("; store a[0], {255|256}", "only u8 fits"),
    "word too wide": ("; set t[0], {0|-1}", "only u8 fits"),
    "float of another width": ("; %y = fsqrt f32, {%n|0x100000000}", "only u32 fits"),
    "negative shift": ("; %y: u9 = shr %x, {1|-1}", "fits"),
    "type too narrow": ("; %y: {u9|u8} = add %x, %x", "too narrow"),
    "wrong rank": ("; %y = load a[{0|0, 0}]", "has 4 operands, not 3"),
    "stale load out of its loop": ("; loop %i < 4;   %y = load a[%i] stale_in={1|2}", "left its loop"),
    # LOOPS
    "item in a task": ("{per_item|}; %i = item name=global_id dimension=0", "no place"),
    "barrier in a task": ("{per_item|}; barrier", "no place"),
    "unit too early": ("level={units|loops}; write w, 0, 0, 1", "no place at the level LOOPS"),
    "drain too early": ("level={units|loops}; drain a", "no place at the level LOOPS"),
    "process too early": ("level={units|loops}; ahead; beside", "second process"),
    "distance at LOOPS": ("; loop %i < 4;   %s: u8 = carry 0 distance={1|2}", "has distances"),
    "RAM distance at LOOPS": ("level={scheduled|loops}; loop %i distances={t: 2}", "has distances"),
    # UNITS
    "barrier too late": ("per_item level={loops|units}; barrier", "no place at the level UNITS"),
    "value from the other process": ("level=units; ahead;   %y = get t[0]; beside;   fill t, {%x|%y}", "not defined"),
    "stream past a drain": ("level=units; open r, 0, 4; loop %i < 4;   drain {b|a};   %y = next r", "before a wait"),
    "stream past a writer": ("level=units; open r, 0, 4; loop %i < 4;   drain {r|w};   %y = next r", "before a wait"),
    "stream past a fence": ("level=units; open r, 0, 4; loop %i < 4;   fence {b|a};   %y = next r", "before a wait"),
    "stream past an alias": ("level=units {|may_alias}; open r, 0, 4; loop %i;   drain b;   next r", "before a wait"),
    "distance at UNITS": ("level=units; loop %i {|< 4};   %s: u8 = carry 0 distance=2", "has distances"),
    "RAM distance at UNITS": ("level={scheduled|units}; loop %i distances={t: none}", "has distances"),
    # SCHEDULED
    "counted loop": ("level={units|scheduled}; loop %i < 4", "no counter"),
    "index": ("level={units|scheduled}; loop %i;   %y = add %i, 1", "not defined"),
    "load too late": ("level={units|scheduled}; %y = load a[0]", "no place at the level SCHEDULED"),
    "store too late": ("level={units|scheduled}; store a[0], 0", "no place at the level SCHEDULED"),
    "fill too late": ("level={units|scheduled}; fill t, 0", "no place at the level SCHEDULED"),
    "drain of an array": ("level=scheduled; drain {w|a}", "has no unit"),
    "scheduled stream past a wait": ("level=scheduled; open r, 0, 4; loop %i;   fence {b|a};   next r", "a wait"),
}


def parse(text, side=1):
    header, *lines = re.sub(r"\{([^{}|]*)\|([^{}|]*)\}", lambda edit: edit[side], text).split(";")
    return parse_function(f"kernel k {header}{PRELUDE}" + "".join(f" {line}\n" for line in lines))


@pytest.mark.parametrize(("text", "complaint"), RULES.values(), ids=RULES)
def test_a_rule(text, complaint):
    verify(parse(text))
    with pytest.raises(InvalidIR, match=rf"^k, after the edit: .*<ir>:\d+.*{complaint}"):
        verify(parse(text, side=2), after="the edit")


def test_a_replacement_gives_the_results_of_its_loop_and_uses_no_more():
    function = parse("; %y = get t[0]; loop %i < 4;   %s: u8 = carry 0; loop %j < %y")
    _, first, second = function.body
    verify_replacement(function, first, [first], after="nothing")
    for block in ([], [second, first]):
        with pytest.raises(InvalidIR, match=r"after the edit: .* not defined"):
            verify_replacement(function, first, block, after="the edit")


# The text cannot say these.


def test_an_operation_stands_in_one_place():
    function = parse("; %y = add %x, 1")
    function.body *= 2
    with pytest.raises(InvalidIR, match="defined twice"):
        verify(function)


def test_a_leaf_stands_in_no_block():
    function = parse("; %y = add %x, 1")
    function.body.insert(0, function.body[0].operands[0])
    with pytest.raises(InvalidIR, match="defined twice"):
        verify(function)


def test_a_definition_comes_before_its_use():
    function = parse("; %y = add %x, 1; %z = add %y, 1")
    function.body.reverse()
    with pytest.raises(InvalidIR, match="not defined"):
        verify(function)


def test_an_attribute_has_the_type_of_its_kind():
    function = parse("; %y = get t[0]")
    function.body[0].kind = Kind.LOAD
    with pytest.raises(InvalidIR, match="has the attribute"):
        verify(function)
