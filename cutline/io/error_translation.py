"""Translate parser exceptions into `InputError`."""

import csv
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager

import pyarrow as pa

from cutline.exceptions import InputError, quote_value


@contextmanager
def translate_parser_errors() -> Iterator[None]:
    """Convert parsing, decompression and decoding exceptions in the `with` block to `InputError`."""
    try:
        yield
    except MemoryError:  # ArrowMemoryError is also an ArrowException, but does not indicate a corrupt file
        raise
    except (
        pa.ArrowException,
        csv.Error,
        OSError,
        EOFError,
        zlib.error,
        zipfile.BadZipFile,
        NotImplementedError,
        UnicodeError,
        OverflowError,
    ) as error:
        if isinstance(error, UnicodeError) or "invalid UTF8" in str(error):
            raise InputError(
                "Some of the text is in another encoding, such as cp1250. Which is it?", "encoding"
            ) from None
        raise InputError(f"The file is damaged or cut off: {quote_value(error, 120)}. Export it again.") from None
