"""Reading the YAML that people type (layouts, rigs, recipes and sweeps), and writing it for them."""

import difflib
import re
from collections.abc import Iterable
from typing import Any

import yaml
from ruamel.yaml import YAML
from ruamel.yaml.composer import MaxDepthExceededError
from ruamel.yaml.error import MarkedYAMLError, YAMLError
from ruamel.yaml.nodes import MappingNode, Node, ScalarNode

from fewview_base.errors import InputError

MAX_BYTES = 1 << 20
MAX_DEPTH = 32
MAX_VALUES = 200_000

_TAG = "tag:yaml.org,2002:"


def parse_yaml(content: bytes | str, name: str) -> Any:
    """Parse YAML 1.2 within the limits above; `name` is what an error calls it.

    Keys are names, so they stay text: a camera called 01 is "01".
    """
    if len(content) > MAX_BYTES:
        raise InputError(f"{name}: larger than the limit of {MAX_BYTES >> 20} MiB")
    reader = YAML(typ="safe", pure=True)
    reader.max_depth = MAX_DEPTH + 1
    reader.composer.warn_double_anchors = False
    try:
        root = reader.compose(content)
        if root is None:
            return None
        _check_nodes(root)
        return reader.constructor.construct_document(root)
    except (MaxDepthExceededError, RecursionError):
        raise InputError(
            f"{name}: more than {MAX_DEPTH} levels of nesting or {MAX_VALUES:,} values"
        ) from None
    except MarkedYAMLError as error:
        line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        raise InputError(f"{name}{line}: not valid YAML: {error.problem}") from None
    except (YAMLError, ValueError, KeyError, AssertionError) as error:  # the last two: a bad tag or version
        raise InputError(f"{name}: not valid YAML: {str(error).splitlines()[0]}") from None


def _check_nodes(root: Node) -> None:
    """Mark keys and dates as text. Aliases let a short file stand for a huge one, so each use is counted."""
    pending, count = [(root, 0)], 1
    while pending:
        node, depth = pending.pop()
        if isinstance(node, ScalarNode):
            if node.tag in (f"{_TAG}timestamp", f"{_TAG}value"):
                node.tag = f"{_TAG}str"
            continue
        children = _named_values(node) if isinstance(node, MappingNode) else node.value
        count += len(children)
        if count > MAX_VALUES or (children and depth >= MAX_DEPTH):
            raise MaxDepthExceededError
        pending += [(child, depth + 1) for child in children]


def _named_values(mapping: MappingNode) -> list[Node]:
    seen = set()
    for key, _ in mapping.value:
        if not isinstance(key, ScalarNode):
            raise MarkedYAMLError(problem="a key must be a name", problem_mark=key.start_mark)
        if key.value in seen:
            raise MarkedYAMLError(problem=f"{key.value!r} is given twice", problem_mark=key.start_mark)
        seen.add(key.value)
        if key.tag != f"{_TAG}merge":
            key.tag = f"{_TAG}str"
    return [value for _, value in mapping.value]


class _Writer(yaml.SafeDumper):
    """PyYAML quotes text that YAML 1.1 would misread. This also quotes 08 and 1e3, for YAML 1.2."""


_Writer.add_implicit_resolver(
    f"{_TAG}float", re.compile(r"[-+]?(0o[0-7_]+|[\d_.]+([eE][-+]?\d+)?)$"), list("-+._0123456789")
)


def format_yaml(document: Any) -> str:
    """YAML that `parse_yaml`, and a user's script with a YAML 1.1 reader, both read back the same."""
    flat = isinstance(document, dict) and not any(isinstance(v, dict | list) for v in document.values())
    style = False if flat else None  # PyYAML would put a flat document on one line
    return yaml.dump(document, Dumper=_Writer, default_flow_style=style, allow_unicode=True, sort_keys=False)


def suggestion(word: str, known: Iterable[str]) -> str:
    """A sentence that offers the nearest known word, or lists them when none is near."""
    choices = sorted(known)
    nearest = difflib.get_close_matches(word.lower(), choices, n=1)
    return f"Did you mean {nearest[0]!r}?" if nearest else f"Choose from: {', '.join(choices)}."
