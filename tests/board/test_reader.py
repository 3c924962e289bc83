"""Board specs as vendors write them, as editors save them, and as they go wrong."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ipgen import BoardError
from ipgen.board.catalog import builtin_boards, load_board
from ipgen.board.model import Board, BoardChannel, BoardMemory
from ipgen.board.writer import board_element
from ipgen.emit.text import xml_text
from ipgen.limits import MAX_BOARD_SPEC_BYTES

SPEC = """\
<?xml version="1.0"?>
<board version="24.1" name="card">
  <compile name="flat"><generate cmd="touch ran"/></compile>
  <!-- Mémoire de l'hôte -->
  <global_mem name="host" allocation_type="host, shared" max_bandwidth="1" vendor_hint="kept out of the way">
    <interface name="b" port="h" type="slave" width="512" maxburst="16" address="0x0" size="0x10000" latency="800"
               waitrequest_allowance="7"/>
  </global_mem>
  <global_mem name="ddr" default="1" type="device private">
    <interface name="b" port="d" type="agent" width="256" maxburst="8" address="0x1a0000" size="0x80000" latency="240"/>
    <interface name="b" port="d0" type="agent" width="256" maxburst="32" address="0x120000" size="0x80000" latency="9"/>
    <!-- <interface name="b" port="d2" type="agent" width="256" maxburst="8" address="0x220000" size="0x80000"/> -->
  </global_mem>
  <global_mem name="7" id="7">
    <interface name="7" type="agent" width="32" maxburst="1" address="4096" size="4096" latency="0" waitrequest="1"
               latency_type="fixed" addpipe="1"><port name="mem7_r" direction="r"/></interface>
  </global_mem>
  <interfaces><interface name="b" port="freeze" type="freeze" width="1"/></interfaces>
  <channels><interface name="b" port="p" type="streamsource" width="64" chan_id="udp_in"/></channels>
</board>
"""
HOST, DEVICE = frozenset({"host"}), frozenset({"device"})
CARD = Board(
    "card",
    (
        BoardMemory("host", None, HOST, False, 512, 16, 800, 0, 0x10000, waitrequest_allowance=7),
        BoardMemory("ddr", None, DEVICE, True, 256, 8, 240, 0x120000, 0x100000, bank_sizes=(0x80000, 0x80000)),
        BoardMemory("7", 7, DEVICE, False, 32, 1, None, 4096, 4096, writable=False),
    ),
    (BoardChannel("udp_in", "in", 64),),
)


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    path = tmp_path_factory.mktemp("boards") / "spec.xml"

    def read(content):
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return load_board(path)

    return read


def test_a_spec_is_read_and_its_commands_are_not_run(read, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert read(SPEC) == CARD
    assert not list(tmp_path.iterdir())


SAVED_AS = {
    "crlf": SPEC.replace("\n", "\r\n"),
    "bom": SPEC.encode("utf-8-sig"),
    "utf-16": SPEC.encode("utf-16"),
    "utf-16 declared": SPEC.replace('"?>', '" encoding="UTF-16"?>').encode("utf-16"),
    "utf-16 big-endian": ("\ufeff" + SPEC).encode("utf-16-be"),
    "windows-1252 declared": SPEC.replace('"?>', '" encoding="windows-1252"?>').encode("cp1252"),
    "tabs": SPEC.replace("  ", "\t"),
    "upper-case hex": SPEC.replace("0x1a", "0x1A").replace('"0x', '"0X'),
    "padded numbers": SPEC.replace('width="512"', 'width=" 0512 "'),
    "upper-case words": SPEC.replace("host, shared", "Host,SHARED").replace('default="1"', 'default="True"'),
    "doctype": SPEC.replace("<board ", '<!DOCTYPE board SYSTEM "absent.dtd">\n<board '),
}


@pytest.mark.parametrize("form", SAVED_AS)
def test_the_way_a_spec_is_saved_changes_nothing(read, form):
    assert read(SAVED_AS[form]) == CARD


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('width="512"', 'width="wide"', r":6: .*width='wide' of <interface> is not a whole number"),
        ('width="512"', 'width="0"', r":6: .*width='0' .* must be from 1"),
        ('width="512"', 'widht="512"', r":6: .*'widht'; did you mean 'width'"),
        ('width="512"', "", r":6: .*needs the attribute 'width'"),
        ('latency="800"', 'latancy="800"', r":6: .*did you mean 'latency'"),
        ('latency="800"', 'latency="1,500"', r":6: .*latency='1,500'"),
        ('size="0x10000"', 'size="-4"', r":6: .*size='-4'"),
        ('size="0x10000"', f'size="{"9" * 5000}"', r":6: .*size='9{80}' "),
        ('address="4096" size="4096"', f'address="4096" size="{1 << 64}"', r":15: .*size=.* must be from"),
        ('address="4096"', 'address="4097"', r":15: .*address='4097' .* not aligned"),
        ("0x1a0000", "0x1b0000", r":10: .*address='0x1b0000' .* must be 0x1a0000, where the bank of line 11 ends"),
        ('"256" maxburst="8" address="0x1a', '"128" maxburst="8" address="0x1a', r":10: .*width='128' .* differs"),
        ("host, shared", "hots", r":5: .*allocation_type='hots' .* may hold only host, shared, device"),
        ('name="ddr"', 'name="ddr" id="7"', r":14: .*id='7' .* is taken by the memory of line 9"),
        ('direction="r"', 'direction="in"', r":16: .*direction='in'"),
        ("streamsource", "stream", r":19: .*type='stream'"),
        ("global_mem", "global_men", r":5: .*did you mean <global_mem>"),
        ("<channels>", "<global_mem/><channels>", r":19: .*needs an <interface>"),
        ("board", "root", r":2: .*is <board>, not <root>"),
        ("</board>", "", r"malformed XML: .* inside the <board> of line 2"),
        ('"?>', '" encoding="klingon"?>', r":1: .*unsupported encoding"),
        (SPEC, "", r":1: .*the file is empty"),
    ],
    ids=lambda text: text[:24],
)
def test_a_mistake_is_named_with_its_file_and_line(read, old, new, message):
    with pytest.raises(BoardError, match=rf"spec\.xml.*{message}"):
        read(SPEC.replace(old, new))


def test_input_past_the_limits_is_refused(read):
    entities = "".join(f'<!ENTITY e{n + 1} "{f"&e{n};" * 10}">' for n in range(12))
    with pytest.raises(BoardError, match="may not declare entities"):
        read(f'<!DOCTYPE board [<!ENTITY e0 "ha">{entities}]><board name="&e12;"/>')
    with pytest.raises(BoardError, match="may not declare attribute lists"):
        read('<!DOCTYPE board [<!ATTLIST a b CDATA "long">]><board><a/></board>')
    with pytest.raises(BoardError, match="may nest at most"):
        read("<board>" * 100_000)
    with pytest.raises(BoardError, match=r"at most [\d,]+ bytes"):
        read(SPEC + " " * MAX_BOARD_SPEC_BYTES)


def test_a_board_is_found_by_name_by_path_or_by_folder(tmp_path):
    assert {"pcie_card", "cyclone5_soc", "zynq7000"} <= builtin_boards().keys()
    assert [load_board(name).name for name in builtin_boards()] == list(builtin_boards())
    (tmp_path / "board_spec.xml").write_text(SPEC, "utf-8")
    assert load_board(tmp_path) == load_board(str(tmp_path / "board_spec.xml")) == CARD
    with pytest.raises(BoardError, match=r"zynq: .*built-in boards are .*zynq7000"):
        load_board("zynq")


def test_what_is_written_reads_back(read):
    assert read(xml_text(board_element(CARD))) == CARD


def accepted_or_refused_by_name(read, content):
    try:
        board = read(content)
    except BoardError as error:
        assert "spec.xml" in str(error)
    else:
        assert read(xml_text(board_element(board))) == board


fuzz = settings(max_examples=200, derandomize=True, deadline=None, database=None)


@fuzz
@given(st.integers(0, len(SPEC)), st.integers(0, 40), st.binary(max_size=8))
def test_any_splice_is_read_or_refused(read, start, length, patch):
    data = SPEC.encode()
    accepted_or_refused_by_name(read, data[:start] + patch + data[start + length :])


VALUES = st.one_of(
    st.integers(-2, 1 << 65).map(str),
    st.integers(0, 65).map(lambda bits: hex(1 << bits)),
    st.sampled_from(["", "host", "device,shared", "w", "rw", "streamsink", "1e3", "0x", "1_0", "\u0663", "&amp;&lt;"]),
    st.text(max_size=6),
)


@fuzz
@given(st.dictionaries(st.integers(0, SPEC.count('"') // 2 - 1), VALUES, min_size=1, max_size=3))
def test_any_attribute_values_are_read_or_refused(read, changes):
    pieces = SPEC.split('"')
    for index, value in changes.items():
        pieces[2 * index + 1] = value
    accepted_or_refused_by_name(read, '"'.join(pieces))


def test_all_banks_of_a_memory_acknowledge_writes_or_none(read):
    acknowledging = SPEC.replace('width="256"', 'width="256" bsp_avmm_write_ack="1"')
    assert [memory.write_ack for memory in read(acknowledging).memories] == [False, True, False]
    with pytest.raises(BoardError, match=r":10: .*bsp_avmm_write_ack differs from that of the bank of line 11"):
        read(acknowledging.replace('bsp_avmm_write_ack="1"', "", 1))


def test_an_address_width_must_reach_the_end_of_its_memory(read):
    assert read(SPEC.replace('name="host"', 'name="host" address_width="16"')).memories[0].address_width == 16
    with pytest.raises(BoardError, match=r"address_width='15' .* must be from 16 to 64"):
        read(SPEC.replace('name="host"', 'name="host" address_width="15"'))
