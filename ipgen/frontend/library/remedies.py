"""What to write in place of the parts of NumPy that kernels lack."""

_BY_NAMES = {
    "insert delete block resize": "join slices with `np.concatenate`",
    "array_split hsplit vsplit dsplit": "use `np.split`, or slices",
    "nonzero flatnonzero argwhere extract compress": "subscript with the mask; `mask.argmax()` is its first index",
    "unique": "count the values with `np.bincount`",
    "sort": "assign it: `a[...] = np.sort(a)`",
    "partition percentile quantile": "take elements of `np.sort(a)`",
    "argpartition": 'take elements of `np.argsort(a, kind="stable")`',
    "nansum nanprod nanmean nanvar nanstd nanmax nanmin": "reduce `a[~np.isnan(a)]`",
    "piecewise choose heaviside": "use `np.select` or `np.where`",
    "putmask place": "assign under the mask: `a[mask] = x`",
    "put put_along_axis": "assign through index arrays: `a[rows, columns] = x`",
    "ix_": "write `a[rows[:, None], columns]`",
    "unravel_index": "write `divmod(index, width)`",
    "ediff1d": "use `np.diff`",
    "vecdot": "write `(a.conj() * b).sum(axis=-1)`",
    "cov corrcoef": "subtract the means, and use `@`",
    "apply_along_axis ndenumerate": "loop over the indices",
    "strides as_strided": "use `sliding_window_view`, and slice it",
    "tobytes frombuffer": "use `.view(dtype)`",
    "byteswap": 'view it in the other order, as in `a.view(">u2").astype(u16)`',
    "size": "for the length of one axis, write `a.shape[axis]`",
}
FOR_NAME = {name: remedy for names, remedy in _BY_NAMES.items() for name in names.split()}
FOR_KEYWORD = {
    "where": "leave `where` out, and choose the elements with `np.where`",
    "order": "leave `order` out; for Fortran's order, transpose with `.T`",
}
