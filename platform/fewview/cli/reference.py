"""The reference of recipe keys. `make docs` writes it to docs/recipes.md."""

import json

from fewview.config.keys import level_of
from fewview.config.loading import NAMED, load_recipe
from fewview.config.recipe import Recipe

LEAD = """\
# Recipe keys

Give a key as `key=value` after a command, or in a recipe file ([training](training.md)). *Affects* is the
first stage whose output the key changes: trials that differ only in later keys share that stage. `network`
keys must agree with a run given in `--from`, and `machine` keys change no result.

This page is generated from the code by `make docs`.

| key | default | affects | meaning | other named recipes |
|---|---|---|---|---|
"""


def reference() -> str:
    named = {name: load_recipe(name).values() for name in sorted(NAMED)}
    lines = []
    for key, default, field in Recipe().leaves():
        others = [
            f"{name}: `{json.dumps(values[key])}`" for name, values in named.items() if values[key] != default
        ]
        cells = [
            f"`{key}`",
            f"`{json.dumps(default)}`",
            level_of(field),
            field.description,
            ", ".join(others),
        ]
        lines.append(f"| {' | '.join(map(str, cells))} |\n".replace('"', ""))
    return LEAD + "".join(lines)


if __name__ == "__main__":
    print(reference(), end="")
