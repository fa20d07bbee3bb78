"""The recipe keys of detection."""

from fewview.keys import Section


class DetectKeys(Section):
    pass
