"""The <dram> and <pcie> elements, and the tuning that follows from them."""

from dataclasses import replace

import pytest

from ipgen import BoardError
from ipgen.board.catalog import builtin_boards, load_board
from ipgen.board.timing import Dram, Pcie
from ipgen.board.writer import board_element
from ipgen.emit.text import xml_text
from ipgen.interface.tuning import tuning_for

SPEC = """\
<board name="card">
  <global_mem name="host" allocation_type="host">
    <interface width="64" maxburst="64" address="0" size="0x10000"/>
    <pcie megabytes_per_second="984.6" payload_bytes="128" request_bytes="256" tags="32"/>
  </global_mem>
  <global_mem name="ddr">
    <interface width="32" maxburst="16" address="0x10000" size="0x10000"/>
    <dram banks="4" row_bytes="0x800" t_rp="20" t_rcd="13.75" t_ras="44" t_wr="15" t_rfc="66" t_refi="7.8125e3"
          read_to_write="4" write_to_read="5" serial="true"/>
  </global_mem>
</board>
"""
LINK = Pcie(megabytes_per_second=984.6, payload_bytes=128, request_bytes=256, tags=32)
CHIP = {"banks": 4, "row_bytes": 2048, "t_rp": 20, "t_rcd": 13.75, "t_ras": 44, "t_wr": 15, "t_rfc": 66}
DRAM = Dram(**CHIP, t_refi=7812.5, read_to_write=4, write_to_read=5, serial=True)


@pytest.fixture
def read(tmp_path):
    def read(text):
        (tmp_path / "spec.xml").write_text(text)
        return load_board(tmp_path / "spec.xml")

    return read


def test_a_memory_has_the_timing_that_its_spec_gives(read):
    assert [memory.timing for memory in read(SPEC).memories] == [LINK, DRAM]


@pytest.mark.parametrize("name", builtin_boards())
def test_every_built_in_memory_has_a_timing_that_can_be_written_and_read_back(read, name):
    timings = [memory.timing for memory in load_board(name).memories]
    assert all(timings)
    assert [memory.timing for memory in read(xml_text(board_element(load_board(name)))).memories] == timings


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('tags="32"', 'tags="0"', r":4: .*tags='0' of <pcie> must be from 1"),
        ('tags="32"', "", r":4: .*<pcie> needs the attribute 'tags'"),
        ('tags="32"', 'tags="32" lanes="4"', r":4: .*unknown attribute 'lanes'; it may have .*payload_bytes"),
        ('"128"', '"192"', r":4: .*payload_bytes='192' .* must be a power of two"),
        ("984.6", "nan", r":4: .*is not a decimal number"),
        ("984.6", "1e999", r":4: .*must be from 10 to"),
        ("t_rp=", "tRP=", r":8: .*'tRP'; did you mean 't_rp'"),
        ('t_rfc="66"', "", r":8: .*needs the attribute 't_rfc'"),
        ('"20"', '"20 ns"', r":8: .*t_rp='20 ns' .* is not a decimal number"),
        ('"20"', '"-20"', r":8: .*t_rp='-20'"),
        ('banks="4"', 'banks="128"', r":8: .*banks='128' .* must be from 1 to 64"),
        ("7.8125e3", "7.8", r":8: .*t_refi='7.8' .* must be from 100"),
        ("7.8125e3", "150", r":8: .*t_refi='150' .* at least twice t_rp \+ t_rfc"),
        ('"true"', '"yes"', r":8: .*serial='yes'"),
        ("<dram", "<sdram", r":8: .*did you mean <dram>"),
        ("<dram", "<pcie/>\n<dram", r":9: .*one <dram> or one <pcie>, and this one has the <pcie> of line 8"),
        ('size="0x10000"/>\n    <dram', 'size="0x10000">\n<dram/></interface><x', r":8: .*belongs in <global_mem>"),
    ],
    ids=lambda text: text[:24],
)
def test_a_mistake_is_named_with_its_file_and_line(read, old, new, message):
    with pytest.raises(BoardError, match=rf"spec\.xml{message}"):
        read(SPEC.replace(old, new))


@pytest.mark.parametrize(
    ("changes", "group", "one_way"),
    [
        ({}, 128, True),
        ({"word_cycles": 4}, 32, True),  # a switch weighs less beside a slow word
        ({"row_bytes": 128}, 32, True),  # a longer group would miss anyway
        ({"mhz": 1000}, 16, False),  # it has time to spare
    ],
)
def test_a_group_is_as_long_as_a_drams_switches_need(changes, group, one_way):
    for max_burst in (16, 256):
        tuning = tuning_for(replace(DRAM, **changes), 4, max_burst, 100)
        assert (tuning.group_words, tuning.one_way) == (group, one_way)


@pytest.mark.parametrize(("max_burst", "group"), [(256, 64), (8, 8)])
def test_a_burst_fills_a_pcie_request_if_it_can_and_each_tag_carries_one(max_burst, group):
    tuning = tuning_for(LINK, 4, max_burst, 100)
    assert (tuning.group_words, tuning.words_in_flight) == (group, 32 * group)
