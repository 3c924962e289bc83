"""Register maps, names and stream ports."""

import runpy
from typing import Annotated

import pytest

from ipgen import Array, BoardError, CompileError, Item, Local, Pipe, f64, i8, i16, i32, kernel, u8
from ipgen.board.catalog import load_board
from ipgen.frontend import compile_kernel
from ipgen.interface.describe import describe
from ipgen.interface.names import Namespace
from ipgen.interface.options import Options


def interface(*kernels, **options):
    return describe([compile_kernel(each) for each in kernels], Options(**options))


def layout(one, bus):
    return [
        (register.name, register.offset, register.bits) for register in interface(one, bus=bus).kernels[0].registers
    ]


@kernel
def mixed(flag: bool, half: i16, grid: Array[i32], byte: i8, wide: f64, line: Array[u8]) -> i16:
    return half + i16(grid[1, 2]) + i16(len(line))


def test_axi_gives_each_value_whole_words_and_puts_the_result_first():
    assert layout(mixed, "axi4") == [
        ("result", 0x10, 16),
        ("flag", 0x18, 8),
        ("half", 0x20, 16),
        ("grid", 0x28, 64),
        ("byte", 0x34, 8),
        ("wide", 0x3C, 64),
        ("line", 0x48, 64),
        ("grid_shape1", 0x54, 32),
        ("line_shape0", 0x5C, 32),
    ]


def test_avalon_packs_values_at_their_alignment_and_puts_the_result_last():
    assert [(name, offset) for name, offset, _ in layout(mixed, "avalon")] == [
        ("flag", 0x80),
        ("half", 0x82),
        ("grid", 0x88),
        ("byte", 0x90),
        ("wide", 0x98),
        ("line", 0xA0),
        ("grid_shape1", 0xA8),
        ("line_shape0", 0xAC),
        ("result", 0xB0),
    ]


@kernel(max_group_size=16)
def tiled(item: Item, out: Array[i32], tile: Annotated[Array[i32], Local(max_size=16)]):
    tile[item.local_id(0), item.local_id(1)] = 1
    out[0] = tile[0, 0]


def test_nd_range_sizes_and_the_shapes_of_local_arguments_have_registers():
    sizes = [f"{role}{axis}" for role in ("global_size", "local_size", "num_groups") for axis in (0, 1)]
    assert [(name, offset) for name, offset, _ in layout(tiled, "axi4")] == [
        ("out", 0x10),
        *zip(["tile_shape1", *sizes], range(0x1C, 0x54, 8), strict=True),
    ]
    assert {name: offset for name, offset, _ in layout(tiled, "avalon")} == {
        **dict(zip(sizes, (0x40, 0x44, 0x58, 0x5C, 0x4C, 0x50), strict=True)),
        "out": 0x80,
        "tile_shape1": 0x88,
    }


def test_arguments_that_overflow_the_map_are_refused(tmp_path):
    parameters = ", ".join(f"x{k}: ipgen.f64" for k in range(400))
    (tmp_path / "heavy.py").write_text(f"import ipgen\n@ipgen.kernel\ndef heavy({parameters}):\n    pass\n")
    heavy = runpy.run_path(str(tmp_path / "heavy.py"))["heavy"]
    assert layout(heavy, "avalon")[-1] == ("x399", 0x80 + 399 * 8, 64)
    with pytest.raises(CompileError, match="4096 bytes"):
        interface(heavy)


def test_names_become_safe_and_stay_apart_in_any_letter_case():
    names = Namespace(["taken"])
    texts = ["größe", "N", "n", "_n_", "3d", 'a"; [exit] */', "\u03b1", "", "Taken", "x" * 99, "x" * 98]
    assert [names.claim(text) for text in texts] == [
        *("grou00dfe", "N", "n_2", "n_3", "n3d", "a_exit", "u03b1", "n_4", "Taken_2"),
        *("x" * 64, "x" * 64 + "_2"),
    ]


def forward(source, sink):
    @kernel
    def table():
        sink.write(source.read())

    return table


def test_kernels_of_one_factory_get_their_own_names_and_bases():
    first, middle, last = (Pipe(i32, name=name) for name in ("in put", "middle", "output"))
    chain = interface(forward(first, middle), forward(middle, last))
    assert chain.name == "table_ip"  # `table` is a keyword of Verilog
    assert [(chain.label(each), each.base) for each in chain.kernels] == [("table", 0), ("table_2", 0x1000)]
    assert [(port.prefix, port.direction) for port in chain.streams] == [("in_put", "in"), ("output", "out")]
    assert [channel.pipe for channel in chain.pipes] == [middle]


def test_a_pipe_has_one_reader_and_one_writer():
    a, b, c = (Pipe(i32, name=name) for name in "abc")
    with pytest.raises(CompileError, match=r"py:\d+: error: the pipe 'a' is read by two kernels"):
        interface(forward(a, b), forward(a, c))
    with pytest.raises(CompileError, match="'c' is written by two kernels"):
        interface(forward(a, c), forward(b, c))


@pytest.mark.parametrize("names", [("data", "data"), ("a-b", "A b"), ("data", "s_axi_control")])
def test_stream_ports_need_names_of_their_own(names):
    with pytest.raises(CompileError, match="has that name"):
        interface(forward(*(Pipe(i32, name=name) for name in names)))


def test_a_pipe_named_after_a_channel_of_the_board_must_fit_it(tmp_path):
    spec = tmp_path / "spec.xml"
    spec.write_text('<board><channels>\n<interface chan_id="rx" type="streamsource" width="32"/></channels></board>')
    board = load_board(spec)
    assert len(interface(forward(Pipe(i32, name="rx"), Pipe(i32, name="other")), board=board).streams) == 2
    with pytest.raises(BoardError, match=r"spec\.xml:2: .*width=32, but .* has 16 bits"):
        interface(forward(Pipe(i16, name="rx"), Pipe(i16, name="other")), board=board)
    with pytest.raises(BoardError, match=r"only be read, but .* is written"):
        interface(forward(Pipe(i32, name="other"), Pipe(i32, name="rx")), board=board)
