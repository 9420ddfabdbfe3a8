"""The encodings in which editors and spreadsheets save text."""


def encoding_of(content: bytes) -> str:
    """Return the encoding of a text: that of its byte-order mark, or UTF-8, or Windows-1252."""
    if content.isascii():  # The import would add a twentieth to a short run.
        return "utf-8"
    from bs4 import UnicodeDammit

    # Statistical detectors take some short texts in UTF-8 for Windows-1252. This tries in order.
    return UnicodeDammit(content, user_encodings=["utf-8", "cp1252"]).original_encoding or "utf-8"
