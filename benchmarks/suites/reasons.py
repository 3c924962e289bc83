"""Why a kernel takes over twice its limit. The docs show a line only while its kernel does."""

_ROW_CHAIN = "Each element is a chain of float subtractions, 4 cycles each, and needs the element before it"
_EDGE_LISTS = "Each node's edges are asked for only when its turn comes, so a list of about 16 costs trips to memory"

REASONS = {
    "adi": "Each step of a sweep waits for a float division, and the sweeps wait for each other's writes",
    "backprop": "Each weight matrix's norm is one float sum, and each sample waits for the writes of the last",
    "bfs_bulk": _EDGE_LISTS,
    "bfs_queue": _EDGE_LISTS,
    "bicg": "A row's float sum takes 4 cycles a term, and rows are not interleaved because all of them update `ya`",
    "cholesky": _ROW_CHAIN,
    "durbin": "Each order needs the one before, and has a float sum that takes 4 cycles a term",
    "fft_strided": "Its index arithmetic is a recurrence of 2 cycles",
    "kmp": "The next address follows from the last value read, so each step waits for the cache",
    "lu": "Left of the diagonal, each element is a chain of float subtractions and needs the element before it",
    "ludcmp": "As `lu`",
    "md_grid": "A cell has about six atoms, so its loops are short beside their 65 stages, and each starts afresh",
    "nussinov": "A cell's running maximum is a recurrence of 2 cycles",
    "nw": "Its rows are so short that reads of the row above go to the bus, and the traceback takes 8 cycles a step",
    "seidel_2d": "Each element needs the new one on its left, through float additions and a division: 40 cycles",
    "sort_merge": "Most merges are of a few keys, and each waits for memory. The merge itself takes 2 cycles a key",
    "trisolv": _ROW_CHAIN,
}
