from ingest.chunking import Chunker
from ingest.readers import read


def passages(suffix, content):
    document = read(suffix, content.encode() if isinstance(content, str) else content)
    return Chunker(lambda text: len(text) // 4, 400).passages("file", document)


def sections(suffix, content):
    return [(passage.section, passage.text) for passage in passages(suffix, content)]
