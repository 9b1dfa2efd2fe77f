"""Cython's `.pxd` files, written from the Python, so that nothing is declared twice.

One compiled module can call another's C methods only through such a file. It declares each
`cython.cclass` of the module, and the classes that the module imports from other compiled ones.
"""

import ast
from collections.abc import Iterator, Mapping

_KEYWORDS = {"cython.cfunc": "cdef", "cython.ccall": "cpdef"}
_C_TYPES = {"float": "double", "list": "list", "dict": "dict", "tuple": "tuple"}


def _decorators(node: ast.ClassDef | ast.FunctionDef) -> set[str]:
    return set(map(ast.unparse, node.decorator_list))


def classes(module: ast.Module) -> list[ast.ClassDef]:
    defined = (node for node in module.body if isinstance(node, ast.ClassDef))
    return [node for node in defined if "cython.cclass" in _decorators(node)]


def _type(annotation: ast.expr | None, class_names: set[str]) -> str:
    name = ast.unparse(annotation).strip("'").partition("[")[0] if annotation else ""
    name = name.removesuffix(" | None")
    if name.startswith("cython.") or name in class_names:
        return name
    return _C_TYPES.get(name, "object")


def _members(defined: ast.ClassDef, class_names: set[str]) -> Iterator[str]:
    """Python code can use an attribute too, unless it is private or a pointer."""
    for node in defined.body:
        if isinstance(node, ast.AnnAssign):
            kind = _type(node.annotation, class_names)
            name = ast.unparse(node.target)
            is_hidden = name.startswith("_") or kind.startswith("cython.p_")
            yield f"cdef {'' if is_hidden else 'public '}{kind} {name}"
        elif isinstance(node, ast.FunctionDef):
            for decorator in _decorators(node) & _KEYWORDS.keys():
                typed = [f"{_type(x.annotation, class_names)} {x.arg}" for x in node.args.args[1:]]
                returned = _type(node.returns, class_names)
                arguments = ", ".join(["self", *typed])
                yield f"{_KEYWORDS[decorator]} {returned} {node.name}({arguments})"


def declarations(name: str, modules: Mapping[str, ast.Module]) -> str:
    """The `.pxd` file of one of the compiled modules."""
    lines = ["cimport cython"]
    class_names = {each.name for each in classes(modules[name])}
    for node in modules[name].body:
        if isinstance(node, ast.ImportFrom) and node.module in modules:
            offered = {each.name for each in classes(modules[node.module])}
            for imported in sorted(offered.intersection(each.name for each in node.names)):
                class_names.add(imported)
                lines.append(f"from {node.module} cimport {imported}")
    for each in classes(modules[name]):
        if "cython.final" in _decorators(each):
            lines.append("@cython.final")
        bases = f"({ast.unparse(each.bases[0])})" if each.bases else ""
        lines.append(f"cdef class {each.name}{bases}:")
        lines += [f"    {member}" for member in list(_members(each, class_names)) or ["pass"]]
    return "\n".join(lines) + "\n"


def without_attributes(source: str) -> str:
    """Cython refuses an attribute that the `.pxd` file has too. Lines keep their numbers."""
    lines = source.splitlines()
    for each in classes(ast.parse(source)):
        for node in each.body:
            if isinstance(node, ast.AnnAssign):
                lines[node.lineno - 1] = "    pass"
    return "\n".join(lines) + "\n"
