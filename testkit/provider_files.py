"""Attachments of a given size, as content blocks."""

import base64
import io
import random

import pypdf


def photo(megabytes: float = 0.001, seed: int = 0) -> dict:
    data = b"\xff\xd8\xff" + random.Random(seed).randbytes(int(megabytes * 1_000_000))
    return {"type": "image", "base64": base64.b64encode(data).decode(), "mime_type": "image/jpeg"}


def pdf(pages: int = 3, kilobytes: int = 60, seed: int = 0) -> dict:
    writer, file = pypdf.PdfWriter(), io.BytesIO()
    for _ in range(pages):
        writer.add_blank_page(595, 842)
    writer.add_attachment("padding", random.Random(seed).randbytes(kilobytes * 1000))
    writer.write(file)
    data = base64.b64encode(file.getvalue()).decode()
    return {"type": "file", "base64": data, "mime_type": "application/pdf", "filename": f"file{seed}.pdf"}
