"""Finds the declarations in the headers for users that have no doc comment."""

import json
import subprocess
from collections.abc import Iterator
from pathlib import Path
from typing import Any

Node = dict[str, Any]

INTERNAL = {"runtime", "ir", "passes", "codegen"}
FUNCTIONS = {"FunctionDecl", "CXXMethodDecl", "CXXConstructorDecl", "CXXConversionDecl"}
TEMPLATES = {"FunctionTemplateDecl", "ClassTemplateDecl", "TypeAliasTemplateDecl"}
OTHERS = {"CXXRecordDecl", "EnumDecl", "FieldDecl", "VarDecl", "TypeAliasDecl", "ConceptDecl"}


def public_headers(root: Path) -> list[Path]:
    headers = root.glob("*/include/weft/**/*.h")
    return sorted(each for each in headers if each.relative_to(root).parts[3] not in INTERNAL)


def children(node: Node, *kinds: str) -> list[Node]:
    return [child for child in node.get("inner", []) if child.get("kind") in kinds]


def pattern(node: Node) -> Node:
    """Returns what a template declares."""
    return children(node, *FUNCTIONS, *OTHERS)[0] if node["kind"] in TEMPLATES else node


def explains_itself(node: Node) -> bool:
    """Overrides, special members, and constructors that take no more than their options."""
    if node["kind"] == "CXXRecordDecl":
        return not node.get("completeDefinition")
    if node["kind"] == "CXXConstructorDecl":
        types = [each["type"]["qualType"] for each in children(node, "ParmVarDecl")]
        if all("Options" in each or each.endswith("&&") for each in types):
            return True
    return bool(
        node.get("explicitlyDefaulted")
        or node.get("explicitlyDeleted")
        or node.get("name") in ("operator=", "type_name")
        or children(node, "OverrideAttr", "FinalAttr")
    )


def visible(scope: Node) -> Iterator[Node]:
    is_private = scope.get("tagUsed") == "class"
    for node in scope.get("inner", []):
        if node.get("kind") == "AccessSpecDecl":
            is_private = node["access"] == "private"
        elif not is_private and not node.get("isImplicit") and node.get("name") != "detail":
            yield node


def undocumented(scope: Node, path: str) -> Iterator[str]:
    """Yields qualified names. An overload may share the comment of the one before it."""
    explained = None
    for outer in visible(scope):
        name = f"{path}::{outer.get('name')}"
        if outer.get("kind") == "NamespaceDecl":
            yield from undocumented(outer, name)
        elif outer.get("kind") in FUNCTIONS | TEMPLATES | OTHERS:
            node = pattern(outer)
            if children(outer, "FullComment") or children(node, "FullComment"):
                explained = name
            elif name != explained and not explains_itself(node):
                yield name
            if node["kind"] == "CXXRecordDecl":
                yield from undocumented(node, name)


def namespaces(root: Path) -> Iterator[Node]:
    """Yields clang's syntax tree of each `namespace weft` in the headers."""
    command = ["clang++-22", "-std=c++20", "-fsyntax-only", "-xc++", "-"]
    command += [f"-I{folder}" for folder in root.glob("*/include")]
    command += ["-Xclang", "-ast-dump=json", "-Xclang", "-ast-dump-filter=weft"]
    source = "".join(f'#include "{header}"\n' for header in public_headers(root))
    dump = subprocess.run(command, input=source, stdout=subprocess.PIPE, text=True, check=True)
    end = 0
    while (start := dump.stdout.find("{", end)) >= 0:
        node, end = json.JSONDecoder().raw_decode(dump.stdout, start)
        if node["kind"] == "NamespaceDecl":
            yield node


def check(root: Path) -> bool:
    names = [name for node in namespaces(root) for name in undocumented(node, node["name"])]
    for name in names:
        print(f"{name} has no doc comment")
    return not names
