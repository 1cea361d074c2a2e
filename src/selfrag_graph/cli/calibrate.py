"""`selfrag calibrate`."""

from argparse import Namespace

from selfrag_graph.cli.assembly import Assembly
from selfrag_graph.cli.labelled import check_writable, labelled
from selfrag_graph.evaluation import calibrate


def run(args: Namespace) -> int:
    check_writable(args.out, args.file, args.results)
    assembly = Assembly(args)
    with labelled(args, assembly) as (retriever, options):
        graph = assembly.graph(retriever)
        policy = calibrate(graph, args.file, max_error=args.max_error, **options)
        args.out.write_text(policy.model_dump_json(indent=2) + "\n", encoding="utf-8")
    proof = policy.certificate
    assert proof
    if args.json:
        print(proof.model_dump_json())
        return 0
    print(
        f"{args.out}: with {proof.certainty:.0%} confidence, at most {100 * proof.max_error:g}% of "
        "the answers given are wrong.\n"
        f"At min_confidence {policy.min_confidence}, it answered {proof.answers} of the "
        f"{proof.questions} certifying questions, {proof.wrong} of them wrongly.\n"
        "This holds for questions like these, with the same documents, models and settings. "
        "Direct replies are not covered: calibrate with --set gate=always to rule them out."
    )
    if proof.covers:
        print(f"The certificate covers {proof.covers}.")
    return 0
