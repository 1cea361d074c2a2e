"""Haystack's extractive reader on our search's top passages. It needs `haystack-ai<3`.

It takes `selfrag ask`'s arguments, and answers with the sentence that holds the reader's phrase.
"""

import argparse
import json
import os
import sys

from selfrag_graph import Corpus, Policy
from selfrag_graph.text.sentences import split_sentences


def main():
    os.environ["HAYSTACK_TELEMETRY_ENABLED"] = "False"
    from haystack import Document
    from haystack.components.readers import ExtractiveReader

    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("question", nargs="?")
    parser.add_argument("--batch", choices=["-"])
    parser.add_argument("--store", required=True)
    args = parser.parse_args()
    corpus, reader = Corpus(args.store), ExtractiveReader("deepset/roberta-base-squad2", top_k=1)
    reader.warm_up()
    for row in map(json.loads, sys.stdin) if args.batch else [{"question": args.question}]:
        hits = corpus.search(row["question"], k=Policy().top_k)
        documents = [Document(content=hit.page_content, meta={"id": hit.id}) for hit in hits]
        best = reader.run(row["question"], documents)["answers"][0]
        result = {"status": "abstained"}
        if best.data:
            spans = split_sentences(best.document.content)
            held = next((s for s in spans if s.end > best.document_offset.start), spans[-1])
            sentences = [{"citations": [best.document.meta]}]
            result = {"status": "unchecked", "answer": held.text, "sentences": sentences}
        print(json.dumps(result))


if __name__ == "__main__":
    main()
