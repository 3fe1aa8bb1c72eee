"""Seeds faults in correct code. It shares no code or table with the fixer, and never asks whether the fixer
could undo a fault: what it deletes or overwrites may stand nowhere else in the project.
"""

import ast
import builtins
import difflib
import io
import keyword
import tokenize

CLASSES = {
    "comparison": [["<", "<=", ">", ">=", "==", "!="]],
    "arithmetic": [["+", "-", "*", "/", "//", "%"], ["+=", "-=", "*="]],
    "logic": [["and", "or"], ["True", "False"], ["not", ""], ["break", "continue"]],
}
ONE_TOKEN = [*CLASSES, "number", "variable", "attribute", "string"]
LARGER = ["missing", "misplaced", "call", "subexpression"]


def kind_of(number):
    """Every third fault is more than one token."""
    larger, rest = divmod(number, 3)
    return LARGER[larger % len(LARGER)] if rest == 2 else ONE_TOKEN[(number - larger) % len(ONE_TOKEN)]


def tokens_of(text):
    """Each one-line token with its kind, but for docstrings and other strings that start a statement."""
    tokens = list(tokenize.generate_tokens(io.StringIO(text).readline))
    for before, token, after in zip(tokens, tokens[1:], tokens[2:], strict=False):
        word = token.string
        kind = next((k for k, groups in CLASSES.items() if word and any(word in g for g in groups)), None)
        if token.type == tokenize.NUMBER:
            kind = "number"
        elif (
            token.type == tokenize.STRING and before.string.strip() and "\n" not in word and word[0] in "'\""
        ):
            kind = "string"
        elif (
            token.type == tokenize.NAME
            and not keyword.iskeyword(word)
            and before.string not in ("def", "class")
        ):
            named = after.string in ("=", ":") or hasattr(builtins, word) or "import " in token.line
            kind = "attribute" if before.string == "." else None if named else "variable"
        if kind:
            yield kind, token


def wrong_token(rng, sources, kind):
    path, token = rng.choice([(p, t) for p, (_, tokens) in sources.items() for k, t in tokens if k == kind])
    text, tokens = sources[path]
    row, column = token.start
    if kind in CLASSES:
        others = next(set(group) for group in CLASSES[kind] if token.string in group)
    else:
        reach = 200 if kind == "number" else 10
        others = {t.string for k, t in tokens if k == kind and abs(t.start[0] - row) <= reach}
    wrong = rng.choice(sorted(others - {token.string}) or [token.string])
    lines = text.splitlines(keepends=True)
    rest = lines[row - 1][token.end[1] :]
    lines[row - 1] = lines[row - 1][:column] + wrong + (rest if wrong else rest.lstrip(" "))
    return path, "".join(lines), f"{path}:{row} {token.string} -> {wrong or '(nothing)'}"


def draw(rng, sources, kind):
    """A file's path, its faulty text and a description. `sources` has each file's text and tokens."""
    if kind in ONE_TOKEN:
        return wrong_token(rng, sources, kind)
    mutate = {"missing": delete, "misplaced": move, "call": wrong_call, "subexpression": wrong_part}[kind]
    path = rng.choices(list(sources), [len(tokens) + 1 for _, tokens in sources.values()])[0]
    text = sources[path][0]
    functions = [node for node in ast.walk(ast.parse(text)) if isinstance(node, ast.FunctionDef)]
    nodes = [node for function in functions for part in function.body for node in ast.walk(part)]
    try:
        faulty, line, description = mutate(rng, text, functions, nodes)
    except IndexError:  # The file has nothing of the kind.
        return draw(rng, sources, kind)
    return path, faulty, f"{path}:{line} {' '.join(description.split())[:150]}"


def pick_statement(rng, functions, nodes):
    blocks = [getattr(node, field, None) for node in [*functions, *nodes] for field in ("body", "orelse")]
    blocks = [
        [
            each
            for each in block
            if not isinstance(getattr(each, "value", None), ast.Constant) or not isinstance(each, ast.Expr)
        ]
        for block in blocks
        if isinstance(block, list)
    ]
    return rng.choice([(b, each) for b in blocks if b[1:] for each in b if each.end_lineno - each.lineno < 3])


def delete(rng, text, functions, nodes):
    _, node = pick_statement(rng, functions, nodes)
    lines = text.splitlines(keepends=True)
    del lines[node.lineno - 1 : node.end_lineno]
    return "".join(lines), node.lineno, f"deleted {ast.unparse(node)}"


def move(rng, text, functions, nodes):
    """To the far side of any other statement of its block."""
    block, node = pick_statement(rng, functions, nodes)
    other = rng.choice([each for each in block if each is not node])
    lines = text.splitlines(keepends=True)
    moved = lines[node.lineno - 1 : node.end_lineno]
    del lines[node.lineno - 1 : node.end_lineno]
    at = other.lineno - 1 if other.lineno < node.lineno else other.end_lineno - len(moved)
    lines[at:at] = moved
    return "".join(lines), node.lineno, f"moved to line {at + 1}: {ast.unparse(node)}"


def wrong_call(rng, text, _, nodes):
    """A call is forgotten, loses an argument, or has its arguments in another order."""
    node = rng.choice([each for each in nodes if isinstance(each, ast.Call)])
    call = ast.parse(ast.unparse(node), mode="eval").body
    how = rng.choice(["forgotten", "short", *["shuffled"] * (len(call.args) > 1)])
    if how == "forgotten":
        call = rng.choice(
            call.args[:1] or [call.func.value] if isinstance(call.func, ast.Attribute) else call.args[:1]
        )
    elif how == "short":
        lost = rng.choice(call.args + call.keywords)
        (call.args if lost in call.args else call.keywords).remove(lost)
    else:
        rng.shuffle(call.args)
    return replaced(text, node, call)


def wrong_part(rng, text, _, nodes):
    """A compound expression gives way to one of its own parts, or to any expression within ten lines."""
    compound = ast.BinOp | ast.BoolOp | ast.Compare | ast.Subscript | ast.IfExp | ast.Attribute
    called = {id(each.func) for each in nodes if isinstance(each, ast.Call)}
    values = [
        each
        for each in nodes
        if isinstance(each, compound | ast.Name | ast.Call)
        and isinstance(getattr(each, "ctx", ast.Load()), ast.Load)
        and id(each) not in called
    ]
    node = rng.choice([each for each in values if isinstance(each, compound)])
    parts = [each for each in ast.iter_child_nodes(node) if each in values]
    near = [each for each in values if abs(each.lineno - node.lineno) <= 10]
    return replaced(text, node, rng.choice(rng.choice([parts, near])))


def replaced(text, node, other):
    lines = text.encode().splitlines(keepends=True)
    before = b"".join(lines[: node.lineno - 1]) + lines[node.lineno - 1][: node.col_offset]
    after = lines[node.end_lineno - 1][node.end_col_offset :] + b"".join(lines[node.end_lineno :])
    old, new = ast.unparse(node), ast.unparse(other)
    differing = [word for word in difflib.ndiff(words(old), words(new)) if word[0] in "+-"]
    if max(sum(word[0] == sign for word in differing) for sign in "+-") < 2:
        raise IndexError("That is one token.")
    return before.decode() + new + after.decode(), node.lineno, f"{old} -> {new}"


def words(text):
    return [token.string for token in tokenize.generate_tokens(io.StringIO(text).readline)]
