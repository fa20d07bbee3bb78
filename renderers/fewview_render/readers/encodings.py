"""Text files as UTF-8, however they were saved."""

import codecs


def as_utf8(content: bytes) -> bytes:
    """Without a byte order mark. Windows also saves text as UTF-16."""
    if content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return content.decode("utf-16", "replace").encode()
    return content.removeprefix(codecs.BOM_UTF8)
