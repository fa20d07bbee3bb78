"""The recipe keys of classification."""

from fewview.config.keys import Keys, key


class ClassifyKeys(Keys):
    frozen: int = key(
        2, "task", "Leading parts of the backbone that stay pretrained: stem, first stage, …", ge=0
    )
    smoothing: float = key(0.1, "task", "Label smoothing.", ge=0, lt=1)
    flip: bool = key(
        False, "task", "Mirror half of the training views, if no class is another's mirror image."
    )
    zoom: float = key(0.15, "task", "Scale training views by up to this share, either way.", ge=0, lt=1)
    shift: float = key(0.06, "task", "Move training views by up to this share of their size.", ge=0, lt=1)
    turn: float = key(0.0, "task", "Turn training views by up to this many degrees.", ge=0, le=180)
    blur: float = key(0.0, "task", "The share of training views that are blurred.", ge=0, le=1)
