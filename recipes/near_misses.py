"""Write the pairs that are kept out of training as files that `benchmarks.support` reads."""

from recipes.arguments import folders
from recipes.checker_examples import FULL, held_out
from recipes.documents import write_rows


def main():
    args = folders(__doc__)
    for use in ("tune", "test"):
        rows = [
            {
                "kind": kind,
                "question": request.question,
                "claim": request.draft,
                "evidence": [p.model_dump(exclude_defaults=True) for p in request.passages],
                "label": "full" if labels == FULL else "none",
            }
            for kind, request, labels, _ in held_out(args.sets, use)
        ]
        write_rows(args.sets / f"near-misses-{use}.jsonl", rows)


if __name__ == "__main__":
    main()
