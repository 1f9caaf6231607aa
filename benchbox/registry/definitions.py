"""The part of a module that one of its functions uses."""

import ast
from functools import lru_cache

from benchbox.runtime.hashing import hash_values


def hash_definition(source: str, name: str) -> str:
    """Hash the top-level statements that `name` depends on, or all if the module lacks `name`.

    Comments, formatting and the module's other functions do not affect the hash.
    """
    statements = _index_statements(source)
    if not any(name in defined for defined, _, _ in statements):
        return hash_values([code for _, _, code in statements])
    names, count = {name}, 0
    while count < len(names):
        count = len(names)
        # A statement that defines no name, such as a call, may change any name's value.
        used = [each for each in statements if each[0] & names or not each[0]]
        names.update(*(referenced for _, referenced, _ in used))
    return hash_values([code for _, _, code in used])


@lru_cache(128)
def _index_statements(source: str) -> list[tuple[set[str], set[str], str]]:
    """Return the names that each top-level statement defines and references, and its AST."""
    statements = []
    for statement in ast.parse(source).body:
        nodes = [node for node in ast.walk(statement) if isinstance(node, ast.Name)]
        match statement:
            case ast.FunctionDef() | ast.ClassDef():
                defined = {statement.name}
            case ast.Import() | ast.ImportFrom():
                defined = {(a.asname or a.name).partition(".")[0] for a in statement.names} - {"*"}
            case ast.Assign() | ast.AnnAssign():
                defined = {node.id for node in nodes if isinstance(node.ctx, ast.Store)}
            case _:
                defined = set()
        statements.append((defined, {node.id for node in nodes}, ast.dump(statement)))
    return statements
