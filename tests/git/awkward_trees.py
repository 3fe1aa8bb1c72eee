"""Hypothesis strategies for trees full of what patches tend to mangle."""

from hypothesis import strategies as st

from tests.repos import Executable, Link

_NAMES = st.sampled_from(["a", "b c", "é", "日本", 'q"\\', "-n", "t\tn\n", "*", ":x", "\udcff"])
_LINES = st.lists(st.sampled_from([b"x\n", b"y\r\n", b"\r", b"-- z \n", b"@@ w", b"\xff", b"\0", b"$Id$\n"]))
_BYTES = _LINES.map(b"".join)
_CONTENT = st.one_of(_BYTES, _BYTES.map(Executable), st.sampled_from([Link("a"), Link("../../out")]))


def _without_clashes(files):
    return {path: item for path, item in files.items() if path.rpartition("/")[0] not in files}


trees = st.dictionaries(st.lists(_NAMES, min_size=1, max_size=2).map("/".join), _CONTENT, max_size=6).map(
    _without_clashes
)
