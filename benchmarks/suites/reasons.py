"""Why a kernel takes over twice its limit. The docs show a line only while its kernel does."""

_ROW_CHAIN = "Each element is a chain of float subtractions, 4 cycles each, and needs the element before it"
_ROWS_AGAIN = "Each iteration reads {} rows through one port. No line buffer keeps them, as their length has no bound"
_EDGE_LISTS = "Each node's edges are asked for only when its turn comes, so a list of about 16 costs trips to memory"

REASONS = {
    "adi": "Each step of a sweep waits for a float division, and the sweeps wait for each other's writes",
    "bfs_bulk": _EDGE_LISTS,
    "bfs_queue": _EDGE_LISTS,
    "bicg": "A row's float sum takes 4 cycles a term, and rows are not interleaved because all of them update `ya`",
    "cholesky": _ROW_CHAIN,
    "durbin": "Each order needs the one before, and has a float sum that takes 4 cycles a term",
    "fft_strided": "A butterfly writes each array up to three times, through one port",
    "gramschmidt": "A column's norm is one chain of float additions, and each column waits for the last one's writes",
    "heat_3d": _ROWS_AGAIN.format("five"),
    "jacobi_2d": _ROWS_AGAIN.format("three"),
    "kmp": "The next address follows from the last value read, so each step waits for the cache",
    "lu": "Left of the diagonal, each element is a chain of float subtractions and needs the element before it",
    "ludcmp": "As `lu`",
    "md_grid": "The innermost loop has about six trips. Each run drains 78 stages and waits for memory",
    "nussinov": "Each cell needs the one before it, so its short inner loop starts afresh",
    "nw": "Each row waits for memory before it starts, and each step of the traceback for the move that it reads",
    "seidel_2d": "Each element needs the new one on its left, through float additions and a division: 40 cycles",
    "sort_merge": "A merge takes 3 cycles an element. Most merges are of a few elements, and each waits for memory",
    "sort_radix": "The scatter takes 5 cycles a key, and the phases of a pass wait for each other's writes",
    "stencil_2d": _ROWS_AGAIN.format("three"),
    "stencil_3d": _ROWS_AGAIN.format("five"),
    "symm": "Each row updates all the rows above it, and waits for the writes of the row before",
    "trisolv": _ROW_CHAIN,
}
