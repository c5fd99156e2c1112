from dataclasses import replace

from ingest.chunking import Chunker
from ingest.readers import read
from knowledge.links import with_links


def passages(suffix, content):
    document = read(suffix, content.encode() if isinstance(content, str) else content)
    passages = Chunker(lambda text: len(text) // 4, 400).passages("file", document)
    return [replace(passage, text=with_links(passage.text, passage.url)) for passage in passages]


def sections(suffix, content):
    return [(passage.section, passage.text) for passage in passages(suffix, content)]
