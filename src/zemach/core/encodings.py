"""Detects the encoding of text files, as editors and spreadsheets save them."""

import codecs


def encoding_of(start: bytes, whole: bool = True) -> str:
    """Guess a text file's encoding from its bytes, or from its first ones if `whole` is false."""
    if start.startswith((codecs.BOM_UTF32_LE, codecs.BOM_UTF32_BE)):
        return "utf-32"
    if start.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return "utf-16"
    try:
        codecs.getincrementaldecoder("utf-8")().decode(start, final=whole)
    except UnicodeDecodeError:
        return "cp1252"
    return "utf-8-sig"
