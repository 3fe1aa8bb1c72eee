"""Every small edit that could apply to a node."""

import ast
from collections.abc import Iterator
from itertools import chain

from pipeline.stacks.python.search.expressions import expression_edits
from pipeline.stacks.python.search.material import Material
from pipeline.stacks.python.search.source import Positioned, SourceEdit
from pipeline.stacks.python.search.statements import statement_edits
from pipeline.stacks.python.search.tokens import token_edits


def edits_of(material: Material, node: Positioned, *, larger: bool) -> Iterator[SourceEdit]:
    """The larger edits are far more in number, and each is less likely."""
    if isinstance(node, ast.stmt):
        edits = statement_edits(material, node) if larger else token_edits(material, node)
    else:
        edits = expression_edits(material, node, larger=larger)
        edits = edits if larger else chain(token_edits(material, node), edits)
    return (edit for edit in edits if edit.text != material.source.text[edit.start : edit.end])
