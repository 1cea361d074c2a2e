"""Read Word files by way of HTML, without page headers, footers, comments or deleted text."""

import io
from collections.abc import Iterator
from pathlib import Path

import mammoth

from selfrag_graph.corpus.readers.html import content_of
from selfrag_graph.corpus.readers.office import checked_archive
from selfrag_graph.corpus.records import Content

_STYLES = r"""
p[style-name='Title'] => h1:fresh
p[style-name^='toc '] => !
p[style-name^='List Bullet'] => ul > li:fresh
p[style-name^='List Number'] => ol > li:fresh
p[style-name='Code'] => pre:separator('\n')
p[style-name='Source Code'] => pre:separator('\n')
p[style-name='HTML Preformatted'] => pre:separator('\n')
"""


def read(data: bytes, path: Path) -> Iterator[Content]:
    checked_archive(data, path)
    converted = mammoth.convert_to_html(
        io.BytesIO(data),
        style_map=_STYLES,
        include_embedded_style_map=False,
        convert_image=mammoth.images.img_element(lambda image: {}),  # only its description
    )
    yield content_of(converted.value, path)
