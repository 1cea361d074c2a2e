"""Write docs/api.md from the docstrings: `python docs/generate_api.py`."""

from collections.abc import Iterator
from pathlib import Path

import griffe

DOCS = Path(__file__).parent
MODULES = [
    "",
    ".backends",
    ".evaluation",
    ".events",
    ".nodes",
    ".retrievers",
    ".testing",
    ".web.completions",
]
RETURNED = [
    "core.citation.Citation",
    "core.result.Sentence",
    "core.result.Usage",
    "corpus.corpus.IndexReport",
]
ALIASES = [
    "backends.resolve.BackendLike",
    "backends.resolve.RoleLike",
    "base.filters.Filter",
    "base.passage.Grade",
    "core.result.Reason",
    "retrievers.search.RetrieverLike",
]
STATE = "Only [some of its keys](customising.md#what-each-node-reads-and-writes) are stable."
OPENING = """\
# API reference

Every exported name, from its docstring. Other modules are internal, and may change.
To change this page, edit the docstring and run `python docs/generate_api.py`."""


def page() -> str:
    package = griffe.load(
        "selfrag_graph", search_paths=[DOCS.parent / "src"], docstring_parser="google"
    )
    index, body, seen = [], [], set()
    for suffix in MODULES:
        module = package[suffix[1:]] if suffix else package
        body += [f"## `{module.path}`", *described(module)]
        links = []
        for name in sorted(module.exports, key=str.lower):
            # Through `imports`, since a node's function has the name of its own module.
            member = package.modules_collection[module.imports.get(name, f"{module.path}.{name}")]
            if member.canonical_path not in seen:
                seen.add(member.canonical_path)
                title = f"{suffix}.{name}".lstrip(".")
                links.append(f"[{name}](#{title.replace('.', '').lower()})")
                body += [f"### `{title}`", *entry(member)]
        index.append(f"- `{module.path}`: {', '.join(links)}")
    body += ["## Returned types", "You get these from the calls above, and needn't import them."]
    for member in (package[path] for path in RETURNED):
        body += [f"### `{member.name}`", *entry(member)]
    body += ["## Names in the signatures"]
    aliases = [[code(package[path].name), code(package[path].value)] for path in ALIASES]
    body += [table(["name", "stands for"], aliases)]
    return "\n\n".join([OPENING, "\n".join(index), *body]) + "\n"


def entry(member: griffe.Object) -> Iterator[str]:
    """A function, a constant, or a class with its fields and methods."""
    if member.is_function:
        yield signature(member.name, member)
    elif member.is_class and written(init := member.members.get("__init__")):
        yield signature(member.name, init)
    elif member.is_attribute:
        form = f": {member.annotation}" if member.annotation else f" = {member.value}"
        yield f"```pyi\n{member.name}{form}\n```"
    yield from described(member)
    if member.name == "State":
        yield STATE
    elif member.is_class:
        parts = [m for name, m in member.all_members.items() if is_public(name, m)]
        if fields := [field(part) for part in parts if part.is_attribute]:
            yield table(["attribute", "type", "default", "meaning"], fields)
        for method in (part for part in parts if part.is_function):
            yield signature(f"{member.name}.{method.name}", method)
            yield from described(method)


def written(init: griffe.Function | None) -> bool:
    """False for the `__init__` that a dataclass makes from its fields."""
    return bool(init and init.lineno)


def is_public(name: str, part: griffe.Object) -> bool:
    """A typed field is listed as it is. A method or a property needs a docstring."""
    is_field = part.is_attribute and part.annotation and "property" not in part.labels
    return not name.startswith("_") and bool(part.docstring or is_field)


def signature(name: str, function: griffe.Function) -> str:
    parameters = []
    for each in function.parameters:
        if each.kind.name == "keyword_only" and not any(p[0] == "*" for p in parameters):
            parameters.append("*")
        stars = {"var_positional": "*", "var_keyword": "**"}.get(each.kind.name, "")
        default = "" if stars or each.default is None else f" = {each.default}"
        if each.name not in ("self", "cls"):
            parameters.append(f"{stars}{each.name}: {each.annotation}{default}")
    start = f"{'async ' if 'async' in function.labels else ''}{name}("
    end = ")" if function.name == "__init__" else f") -> {function.returns}"
    line = f"{start}{', '.join(parameters)}{end}"
    lines = [line] if len(line) <= 100 else [start, *(f"    {p}," for p in parameters), end]
    return "\n".join(["```pyi", *lines, "```"])


def described(member: griffe.Object) -> Iterator[str]:
    for section in member.docstring.parse(warnings=False) if member.docstring else []:
        if section.kind.name == "text":
            yield section.value
        elif section.kind.name == "parameters":
            yield table(
                ["argument", "meaning"], [[code(p.name), p.description] for p in section.value]
            )
        elif section.kind.name == "raises":
            yield table(
                ["raises", "when"], [[code(e.annotation), e.description] for e in section.value]
            )
        else:
            raise ValueError(f"{member.path}: no layout for a docstring's {section.kind.name}")


def field(part: griffe.Attribute) -> list[str]:
    default = part.value if "class-attribute" in part.labels else None
    if isinstance(default, griffe.ExprCall) and default.canonical_name.lower() == "field":
        options = {argument.name: argument.value for argument in default.arguments}
        factory = options.get("default_factory")
        default = f"{factory}()" if factory else options.get("default")
    meaning = part.docstring.value if part.docstring else ""
    return [code(part.name), code(part.annotation), code(default), meaning]


def code(value: object) -> str:
    return "" if value is None else f"`{value}`"


def table(header: list[str], rows: list[list[str]]) -> str:
    """A Markdown table, without the columns that are empty."""
    used = [[name, "---", *cells] for name, *cells in zip(header, *rows, strict=True) if any(cells)]
    lines = ([cell.replace("|", r"\|") for cell in line] for line in zip(*used, strict=True))
    return "\n".join(f"| {' '.join(' | '.join(line).split())} |" for line in lines)


if __name__ == "__main__":
    (DOCS / "api.md").write_text(page(), encoding="utf-8")
